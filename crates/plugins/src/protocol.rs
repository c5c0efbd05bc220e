//! The service that a plugin offers on the socket that announces it.

use prost::Message;

minke_grpc::service!(pub calls of "pluginregistration.Registration" {
    GET_INFO = "GetInfo": () => PluginInfo;
    NOTIFY_REGISTRATION_STATUS = "NotifyRegistrationStatus": RegistrationStatus => ();
});

#[derive(Clone, PartialEq, Eq, Message)]
pub struct PluginInfo {
    #[prost(string, tag = "1")]
    pub kind: String,
    #[prost(string, tag = "2")]
    pub name: String,
    /// Empty for the same socket.
    #[prost(string, tag = "3")]
    pub endpoint: String,
    #[prost(string, repeated, tag = "4")]
    pub supported_versions: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct RegistrationStatus {
    #[prost(bool, tag = "1")]
    pub plugin_registered: bool,
    #[prost(string, tag = "2")]
    pub error: String,
}
