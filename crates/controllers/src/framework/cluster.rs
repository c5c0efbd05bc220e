//! The caches that controllers share. A field that is not named here reads as absent.

use std::sync::Arc;

use minke_client::Client;

use super::events::{self, Recorder, Sender};
use super::{Cache, Resource};

const POD: &[&str] = &[
    "metadata.annotations.batch.kubernetes.io/job-completion-index",
    "metadata.annotations.batch.kubernetes.io/job-index-failure-count",
    "metadata.annotations.batch.kubernetes.io/job-index-ignored-failure-count",
    "metadata.annotations.controller.kubernetes.io/pod-deletion-cost",
    "metadata.labels",
    "metadata.creationTimestamp",
    "metadata.deletionGracePeriodSeconds",
    "metadata.generation",
    "spec.affinity",
    "spec.containers.name",
    "spec.containers.ports",
    "spec.containers.resources.requests",
    "spec.hostname",
    "spec.initContainers.name",
    "spec.initContainers.ports",
    "spec.initContainers.resources.requests",
    "spec.initContainers.restartPolicy",
    "spec.nodeName",
    "spec.nodeSelector",
    "spec.overhead",
    "spec.preemptionPolicy",
    "spec.priority",
    "spec.resourceClaims",
    "spec.resources.requests",
    "spec.schedulerName",
    "spec.schedulingGates",
    "spec.subdomain",
    "spec.tolerations",
    "spec.topologySpreadConstraints",
    "spec.volumes.ephemeral.volumeClaimTemplate.spec.accessModes",
    "spec.volumes.name",
    "spec.volumes.persistentVolumeClaim",
    "status.conditions",
    "status.containerStatuses.allocatedResources",
    "status.containerStatuses.name",
    "status.containerStatuses.resources.requests",
    "status.containerStatuses.restartCount",
    "status.containerStatuses.state.terminated.exitCode",
    "status.containerStatuses.state.terminated.finishedAt",
    "status.initContainerStatuses.allocatedResources",
    "status.initContainerStatuses.name",
    "status.initContainerStatuses.resources.requests",
    "status.initContainerStatuses.restartCount",
    "status.initContainerStatuses.state.terminated.exitCode",
    "status.initContainerStatuses.state.terminated.finishedAt",
    "status.message",
    "status.nominatedNodeName",
    "status.phase",
    "status.podIP",
    "status.podIPs",
    "status.reason",
    "status.startTime",
];
const NODE: &[&str] = &[
    "metadata.labels",
    "spec",
    "status.allocatable",
    "status.conditions",
    "status.volumesAttached",
    "status.volumesInUse",
];
const SERVICE: &[&str] = &[
    "metadata.labels",
    "spec.clusterIP",
    "spec.ipFamilies",
    "spec.ports",
    "spec.publishNotReadyAddresses",
    "spec.selector",
    "spec.trafficDistribution",
    "spec.type",
];
const ENDPOINTS: &[&str] = &["metadata.annotations", "metadata.labels", "subsets"];
const SLICE: &[&str] = &["metadata.labels", "addressType", "endpoints", "ports"];
const CLAIM: &[&str] = &["metadata.annotations", "metadata.creationTimestamp", "metadata.labels", "spec", "status"];
const VOLUME: &[&str] = &["metadata.annotations", "metadata.labels", "spec", "status"];
const STORAGE_CLASS: &[&str] = &[
    "metadata.annotations",
    "metadata.creationTimestamp",
    "allowedTopologies",
    "mountOptions",
    "parameters",
    "provisioner",
    "reclaimPolicy",
    "volumeBindingMode",
];
const EVENT: &[&str] = &["metadata.creationTimestamp", "lastTimestamp", "series.lastObservedTime"];
const ROLE: &[&str] = &["metadata.labels", "aggregationRule", "rules"];
const BUDGET: &[&str] = &["metadata.generation", "spec", "status"];
// A template is read from the server when something is to be made from it.
const REPLICAS: &[&str] = &[
    "metadata.generation",
    "fingerprint",
    "metadata.annotations",
    "metadata.creationTimestamp",
    "metadata.labels",
    "spec.minReadySeconds",
    "spec.replicas",
    "spec.selector",
    "spec.template.metadata.labels",
    "status",
];
const DEPLOYMENT: &[&str] = &[
    "metadata.generation",
    "fingerprint",
    "metadata.annotations",
    "spec.minReadySeconds",
    "spec.paused",
    "spec.progressDeadlineSeconds",
    "spec.replicas",
    "spec.revisionHistoryLimit",
    "spec.selector",
    "spec.strategy",
    "status",
];
const STATEFUL_SET: &[&str] = &[
    "metadata.generation",
    "fingerprint",
    "spec.minReadySeconds",
    "spec.ordinals",
    "spec.persistentVolumeClaimRetentionPolicy",
    "spec.podManagementPolicy",
    "spec.replicas",
    "spec.revisionHistoryLimit",
    "spec.selector",
    "spec.updateStrategy",
    "spec.volumeClaimTemplates.metadata.name",
    "status",
];
const DAEMON_SET: &[&str] = &[
    "metadata.generation",
    "fingerprint",
    "spec.minReadySeconds",
    "spec.revisionHistoryLimit",
    "spec.selector",
    "spec.template.spec.affinity.nodeAffinity",
    "spec.template.spec.hostNetwork",
    "spec.template.spec.nodeName",
    "spec.template.spec.nodeSelector",
    "spec.template.spec.tolerations",
    "spec.updateStrategy",
    "status",
];
const REVISION: &[&str] = &["fingerprint", "metadata.labels", "revision"];
const JOB: &[&str] = &[
    "metadata.generation",
    "metadata.annotations.batch.kubernetes.io/cronjob-scheduled-timestamp",
    "spec.activeDeadlineSeconds",
    "spec.backoffLimit",
    "spec.backoffLimitPerIndex",
    "spec.completionMode",
    "spec.completions",
    "spec.managedBy",
    "spec.maxFailedIndexes",
    "spec.parallelism",
    "spec.podFailurePolicy",
    "spec.podReplacementPolicy",
    "spec.selector",
    "spec.successPolicy",
    "spec.suspend",
    "spec.template.spec.restartPolicy",
    "spec.ttlSecondsAfterFinished",
    "status",
];
const CRON_JOB: &[&str] = &[
    "metadata.generation",
    "metadata.creationTimestamp",
    "spec.concurrencyPolicy",
    "spec.failedJobsHistoryLimit",
    "spec.schedule",
    "spec.startingDeadlineSeconds",
    "spec.successfulJobsHistoryLimit",
    "spec.suspend",
    "spec.timeZone",
    "status",
];

pub(crate) struct Cluster {
    pub client: Client,
    pub recorder: Recorder,
    pub accounts: Arc<Cache>,
    pub addresses: Arc<Cache>,
    pub api_services: Arc<Cache>,
    pub attachments: Arc<Cache>,
    pub budgets: Arc<Cache>,
    pub claims: Arc<Cache>,
    pub cluster_roles: Arc<Cache>,
    pub cron_jobs: Arc<Cache>,
    pub csi_drivers: Arc<Cache>,
    pub daemon_sets: Arc<Cache>,
    pub definitions: Arc<Cache>,
    pub deployments: Arc<Cache>,
    pub endpoints: Arc<Cache>,
    pub events: Arc<Cache>,
    pub jobs: Arc<Cache>,
    pub leases: Arc<Cache>,
    pub namespaces: Arc<Cache>,
    pub nodes: Arc<Cache>,
    pub pods: Arc<Cache>,
    pub replica_sets: Arc<Cache>,
    pub replication_controllers: Arc<Cache>,
    pub revisions: Arc<Cache>,
    /// The ConfigMaps that hold the cluster's root certificate, and no others.
    pub root_certificates: Arc<Cache>,
    pub services: Arc<Cache>,
    pub slices: Arc<Cache>,
    pub storage_classes: Arc<Cache>,
    pub stateful_sets: Arc<Cache>,
    /// Which token Secrets there are, and nothing of what they hold.
    pub token_secrets: Arc<Cache>,
    pub volumes: Arc<Cache>,
    all: Vec<Arc<Cache>>,
}

impl Cluster {
    pub(crate) const ROOT_CERTIFICATE: &str = "kube-root-ca.crt";

    pub(crate) fn new(client: Client) -> (Arc<Self>, Sender) {
        let (recorder, sender) = events::open(client.clone());
        let global = |api_version: &str, kind: &str, plural: &str, fields: &[&'static str]| {
            Cache::new(&client, Resource::global(api_version, kind, plural), fields)
        };
        let namespaced = |api_version: &str, kind: &str, plural: &str, fields: &[&'static str]| {
            Cache::new(&client, Resource::namespaced(api_version, kind, plural), fields)
        };
        let mut all = Vec::new();
        let mut add = |cache| {
            let cache = Arc::new(cache);
            all.push(Arc::clone(&cache));
            cache
        };
        let maps = namespaced("v1", "ConfigMap", "configmaps", &["data"]);
        let secrets = namespaced("v1", "Secret", "secrets", &[]);
        let definitions = "customresourcedefinitions";
        let cluster = Self {
            accounts: add(namespaced("v1", "ServiceAccount", "serviceaccounts", &[])),
            addresses: add(global("networking.k8s.io/v1", "IPAddress", "ipaddresses", &["metadata.labels", "spec"])),
            api_services: add(global("apiregistration.k8s.io/v1", "APIService", "apiservices", &["metadata.labels"])),
            attachments: add(global("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments", &["spec", "status"])),
            budgets: add(namespaced("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", BUDGET)),
            claims: add(namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims", CLAIM)),
            cluster_roles: add(global("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", ROLE)),
            cron_jobs: add(namespaced("batch/v1", "CronJob", "cronjobs", CRON_JOB)),
            csi_drivers: add(global("storage.k8s.io/v1", "CSIDriver", "csidrivers", &["spec.attachRequired"])),
            daemon_sets: add(namespaced("apps/v1", "DaemonSet", "daemonsets", DAEMON_SET)),
            definitions: add(global("apiextensions.k8s.io/v1", "CustomResourceDefinition", definitions, &[])),
            deployments: add(namespaced("apps/v1", "Deployment", "deployments", DEPLOYMENT)),
            endpoints: add(namespaced("v1", "Endpoints", "endpoints", ENDPOINTS)),
            events: add(namespaced("v1", "Event", "events", EVENT)),
            jobs: add(namespaced("batch/v1", "Job", "jobs", JOB)),
            leases: add(namespaced("coordination.k8s.io/v1", "Lease", "leases", &[])),
            namespaces: add(global("v1", "Namespace", "namespaces", &["metadata.labels"])),
            nodes: add(global("v1", "Node", "nodes", NODE)),
            pods: add(namespaced("v1", "Pod", "pods", POD)),
            replica_sets: add(namespaced("apps/v1", "ReplicaSet", "replicasets", REPLICAS)),
            replication_controllers: add(namespaced("v1", "ReplicationController", "replicationcontrollers", REPLICAS)),
            revisions: add(namespaced("apps/v1", "ControllerRevision", "controllerrevisions", REVISION)),
            root_certificates: add(maps.only("metadata.name", Self::ROOT_CERTIFICATE)),
            services: add(namespaced("v1", "Service", "services", SERVICE)),
            slices: add(namespaced("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", SLICE)),
            storage_classes: add(global("storage.k8s.io/v1", "StorageClass", "storageclasses", STORAGE_CLASS)),
            stateful_sets: add(namespaced("apps/v1", "StatefulSet", "statefulsets", STATEFUL_SET)),
            token_secrets: add(secrets.only("type", "kubernetes.io/service-account-token")),
            volumes: add(global("v1", "PersistentVolume", "persistentvolumes", VOLUME)),
            client,
            recorder,
            all,
        };
        (Arc::new(cluster), sender)
    }

    pub(crate) fn caches(&self) -> &[Arc<Cache>] {
        &self.all
    }
}
