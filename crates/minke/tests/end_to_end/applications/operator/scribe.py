"""An operator: its leader writes each Note to a ConfigMap, and every replica signs and checks new Notes."""

import base64
import http.server
import json
import os
import socket
import ssl
import threading
import time

from kubernetes import client, config, watch
from kubernetes.client.rest import ApiException

ME, NAMESPACE = socket.gethostname(), os.environ["NAMESPACE"]
NOTES = ("example.test", "v1", NAMESPACE, "notes")
LEASE_SECONDS = 3


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        if request["object"]["spec"].get("text"):
            patch = [{"op": "add", "path": "/spec/author", "value": request["userInfo"]["username"]}]
            verdict = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        else:
            verdict = {"allowed": False, "status": {"message": "a note must say something"}}
        body = json.dumps({**review, "response": {"uid": request["uid"], **verdict}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve_webhook():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    server = http.server.ThreadingHTTPServer(("", 9443), Webhook)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


def campaign(leading):
    """Takes the Lease when its holder has not renewed it for a while, and keeps it. A write from a stale read fails."""
    leases, seen, since = client.CoordinationV1Api(), None, time.monotonic()
    while True:
        spec = {"holderIdentity": ME, "renewTime": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())}
        try:
            lease = leases.read_namespaced_lease("scribe", NAMESPACE)
            if lease.metadata.resource_version != seen:
                seen, since = lease.metadata.resource_version, time.monotonic()
            if lease.spec.holder_identity == ME or time.monotonic() - since > LEASE_SECONDS:
                leases.replace_namespaced_lease("scribe", NAMESPACE, {"metadata": {"name": "scribe", "resourceVersion": seen}, "spec": spec})
                leading.set()
            else:
                leading.clear()
        except ApiException as refusal:
            leading.clear()
            if refusal.status == 404:
                create_or(lambda: leases.create_namespaced_lease(NAMESPACE, {"metadata": {"name": "scribe"}, "spec": spec}), lambda: None)
            elif refusal.status != 409:
                raise
        time.sleep(0.3)


def create_or(create, otherwise):
    try:
        create()
    except ApiException as refusal:
        if refusal.status != 409:
            raise
        otherwise()


def write(note):
    name, maps = note["metadata"]["name"], client.CoreV1Api()
    owner = {"apiVersion": note["apiVersion"], "kind": "Note", "name": name, "uid": note["metadata"]["uid"], "controller": True}
    page = {"metadata": {"name": name, "ownerReferences": [owner]}, "data": note["spec"]}
    create_or(lambda: maps.create_namespaced_config_map(NAMESPACE, page), lambda: maps.replace_namespaced_config_map(name, NAMESPACE, page))
    client.CustomObjectsApi().patch_namespaced_custom_object_status(*NOTES, name, {"status": {"writtenBy": ME}})


def main():
    config.load_incluster_config()
    leading = threading.Event()
    threading.Thread(target=serve_webhook, daemon=True).start()
    threading.Thread(target=campaign, args=[leading], daemon=True).start()
    while leading.wait():
        for event in watch.Watch().stream(client.CustomObjectsApi().list_namespaced_custom_object, *NOTES):
            if not leading.is_set():
                break
            if event["type"] != "DELETED":
                write(event["object"])


main()
