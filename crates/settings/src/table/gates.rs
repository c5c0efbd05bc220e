//! The feature gates of Kubernetes 1.34, and what minke does when one is switched from its default.

use super::Treatment::{self, Honoured, NoEffect, Refused};

/// A gate that is not here has no effect: it is another component's, or minke goes by what each pod asks for.
pub(crate) const JUDGED: [(&str, Treatment, &str); 12] = [
    ("CustomCPUCFSQuotaPeriod", Honoured, "cpuCFSQuotaPeriod is honoured with or without it"),
    ("KubeletCrashLoopBackOffMax", Honoured, "maxContainerRestartPeriod is honoured with or without it"),
    ("GracefulNodeShutdown", Honoured, "no shutdown grace period may be set"),
    ("GracefulNodeShutdownBasedOnPodPriority", Honoured, "shutdownGracePeriodByPodPriority may not be set"),
    ("ImageVolume", Honoured, "image volumes are mounted with or without it"),
    ("AllAlpha", Refused, "it would switch on gates that are refused"),
    ("MemoryQoS", Refused, "minke does not protect or throttle memory by its requests"),
    ("KubeletEnsureSecretPulledImages", Refused, "any pod may use an image that is already on the node"),
    ("KubeletFineGrainedAuthz", Refused, "a grant of nodes/pods, nodes/healthz or nodes/configz always counts"),
    ("ProcMountType", Refused, "minke goes by each container's procMount"),
    ("SELinuxMount", NoEffect, "volumes are relabelled file by file"),
    ("ReduceDefaultCrashLoopBackOffDecay", NoEffect, "set crashLoopBackOff.maxContainerRestartPeriod"),
];

const ON: &str = "\
    APIResponseCompression APIServerIdentity APIServerTracing AggregatedDiscoveryRemoveBetaType \
    AllowParsingUserUIDFromCertAuth AnonymousAuthConfigurableEndpoints AnyVolumeDataSource AuthorizeNodeWithSelectors \
    AuthorizeWithSelectors BtreeWatchCache CPUManagerPolicyBetaOptions CPUManagerPolicyOptions \
    CRDValidationRatcheting CSIMigrationPortworx ComponentSLIs ConsistentListFromCache ContainerCheckpoint \
    ContextualLogging CronJobsScheduledAnnotation CustomResourceFieldSelectors DRAAdminAccess DRAPrioritizedList \
    DRAResourceClaimDeviceStatus DRASchedulerFilterTimeout DeclarativeValidation DetectCacheInconsistency \
    DisableAllocatorDualWrite DisableCPUQuotaWithExclusiveCPUs DisableNodeKubeProxyVersion DynamicResourceAllocation \
    ExecProbeTimeout ExternalServiceAccountTokenSigner GracefulNodeShutdown GracefulNodeShutdownBasedOnPodPriority \
    HonorPVReclaimPolicy ImageMaximumGCAge InOrderInformers InPlacePodVerticalScaling JobBackoffLimitPerIndex \
    JobManagedBy JobPodReplacementPolicy JobSuccessPolicy KubeletCgroupDriverFromCRI KubeletFineGrainedAuthz \
    KubeletPSI KubeletPodResourcesDynamicResources KubeletPodResourcesGet KubeletPodResourcesListUseActivePods \
    KubeletSeparateDiskGC KubeletServiceAccountTokenForCredentialProviders KubeletTracing ListFromCacheSnapshot \
    LoadBalancerIPMode LogarithmicScaleDown LoggingBetaOptions MatchLabelKeysInPodAffinity \
    MatchLabelKeysInPodTopologySpread MatchLabelKeysInPodTopologySpreadSelectorMerge MemoryManager \
    MultiCIDRServiceAllocator NFTablesProxyMode NodeInclusionPolicyInPodTopologySpread NodeSwap OpenAPIEnums \
    OrderedNamespaceDeletion PodDeletionCost PodIndexLabel PodLevelResources PodLifecycleSleepAction \
    PodLifecycleSleepActionAllowZero PodObservedGenerationTracking PodReadyToStartContainersCondition \
    PodSchedulingReadiness PortForwardWebsockets PreferSameTrafficDistribution PreventStaticPodAPIReferences \
    ProbeHostPodSecurityStandards ProcMountType RecoverVolumeExpansionFailure RecursiveReadOnlyMounts \
    RelaxedDNSSearchValidation RelaxedEnvironmentVariableValidation ReloadKubeletServerCertificateFile \
    RemoteRequestHeaderUID ResilientWatchCacheInitialization RetryGenerateName RotateKubeletServerCertificate \
    SELinuxChangePolicy SELinuxMountReadWriteOncePod SchedulerAsyncPreemption SchedulerPopFromBackoffQ \
    SchedulerQueueingHints SeparateTaintEvictionController ServiceAccountNodeAudienceRestriction \
    ServiceAccountTokenJTI ServiceAccountTokenNodeBinding ServiceAccountTokenNodeBindingValidation \
    ServiceAccountTokenPodNodeInfo ServiceTrafficDistribution SidecarContainers SizeBasedListCostEstimate \
    SizeMemoryBackedVolumes StatefulSetAutoDeletePVC StatefulSetSemanticRevisionComparison StorageNamespaceIndex \
    StorageVersionHash StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf \
    StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks StructuredAuthenticationConfiguration \
    StructuredAuthenticationConfigurationEgressSelector StructuredAuthorizationConfiguration SupplementalGroupsPolicy \
    SystemdWatchdog TokenRequestServiceAccountUIDValidation TopologyAwareHints TopologyManagerPolicyBetaOptions \
    TopologyManagerPolicyOptions TranslateStreamCloseWebsocketRequests UnauthenticatedHTTP2DOSMitigation \
    UserNamespacesSupport VolumeAttributesClass WatchList WinDSR WinOverlay WindowsGracefulNodeShutdown";

const OFF: &str = "\
    APIServingWithRoutine AllAlpha AllBeta AllowDNSOnlyNodeCSR AllowInsecureKubeletCertificateSigningRequests \
    AllowOverwriteTerminationGracePeriodSeconds AllowServiceLBStatusOnNonLB AllowUnsafeMalformedObjectDeletion \
    CBORServingAndStorage CPUManagerPolicyAlphaOptions CSIVolumeHealth ClearingNominatedNodeNameAfterBinding \
    ClientsAllowCBOR ClientsPreferCBOR CloudControllerManagerWebhook ClusterTrustBundle ClusterTrustBundleProjection \
    ComponentFlagz ComponentStatusz ConcurrentWatchObjectDecode ContainerRestartRules ContainerStopSignals \
    CoordinatedLeaderElection CrossNamespaceVolumeDataSource CustomCPUCFSQuotaPeriod DRAConsumableCapacity \
    DRADeviceBindingConditions DRADeviceTaints DRAExtendedResource DRAPartitionableDevices \
    DeclarativeValidationTakeover DeploymentReplicaSetTerminatingReplicas EnvFiles EventedPLEG GitRepoVolumeDriver \
    HPAConfigurableTolerance HPAScaleToZero HostnameOverride ImageVolume InPlacePodVerticalScalingAllocatedStatus \
    InPlacePodVerticalScalingExclusiveCPUs InPlacePodVerticalScalingExclusiveMemory InTreePluginPortworxUnregister \
    InformerResourceVersion KMSv1 KubeletCrashLoopBackOffMax KubeletEnsureSecretPulledImages KubeletInUserNamespace \
    KubeletRegistrationGetOnExistsOnly LocalStorageCapacityIsolationFSQuotaMonitoring LoggingAlphaOptions \
    MaxUnavailableStatefulSet MemoryQoS MutableCSINodeAllocatableCount MutatingAdmissionPolicy NodeLogQuery \
    NominatedNodeNameForExpectation PodAndContainerStatsFromCRI PodCertificateRequest PodLogsQuerySplitStreams \
    PodTopologyLabelsAdmission QOSReserved ReduceDefaultCrashLoopBackOffDecay RelaxedServiceNameValidation \
    ResourceHealthStatus RuntimeClassInImageCriApi SELinuxMount SchedulerAsyncAPICalls SeparateCacheWatchRPC \
    StorageCapacityScoring StorageVersionAPI StorageVersionMigrator StrictIPCIDRValidation \
    TopologyManagerPolicyAlphaOptions UnknownVersionInteroperabilityProxy UserNamespacesPodSecurityStandards \
    WatchCacheInitializationPostStartHook WatchFromStorageWithoutResourceVersion WatchListClient \
    WindowsCPUAndMemoryAffinity WindowsHostNetwork";

/// Each gate, and whether it is on by default.
pub(crate) fn all() -> impl Iterator<Item = (&'static str, bool)> {
    ON.split(' ').map(|gate| (gate, true)).chain(OFF.split(' ').map(|gate| (gate, false)))
}
