# What is served. This file runs first, before any other defines a group.
- {get: /api, ignore: [serverAddressByClientCIDRs]}
# The last group is metrics.k8s.io, which upstream leaves to an add-on.
- {get: /apis, ignore: [groups.20]}
- {get: /api, accept: &all "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
- {get: /apis, accept: *all, ignore: [items.20]}
- {get: /api/v1}
- {get: /apis/apps}
- {get: /apis/apps/v1}
- {get: /apis/autoscaling}
- {get: /apis/batch/v1}
- {get: /apis/certificates.k8s.io/v1}
- {get: /apis/authorization.k8s.io/v1}
- {get: /apis/apps/v2}
- {get: /apis/absent.test}
- {get: /absent}
- {get: /healthz}
- {get: /livez, as: "system:anonymous"}
- {get: /readyz/ping}
- {get: /version, ignore: [gitVersion, gitCommit, gitTreeState, buildDate, goVersion, compiler]}
