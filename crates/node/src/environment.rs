//! A container's environment variables.

pub(crate) mod downward;
pub(crate) mod expansion;
mod services;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, EnvVar};

use crate::Objects;
use crate::pod::given;
use crate::references::{Reference, Use};
use downward::Downward;
use expansion::{MAX_EXPANDED_BYTES, expand, too_large};

#[derive(Default)]
pub(crate) struct Environment {
    variables: BTreeMap<String, String>,
    /// Of all that was ever set.
    bytes: usize,
}

impl Environment {
    /// Those for Services come first, then `envFrom`, then `env` in order. A value can refer only to what is set before it.
    pub(crate) async fn of(
        container: &Container,
        downward: Downward<'_>,
        objects: &dyn Objects,
    ) -> Result<Self, String> {
        let mut environment = Self::default();
        for (name, value) in services::variables(downward.pod, objects).await? {
            environment.set(name, value.into_bytes())?;
        }
        for source in container.env_from.iter().flatten() {
            let (reference, optional) = match (&source.config_map_ref, &source.secret_ref) {
                (Some(map), _) => (Reference::config_map(&map.name), map.optional),
                (_, Some(secret)) => (Reference::secret(&secret.name), secret.optional),
                (None, None) => continue,
            };
            for (key, value) in reference.read(objects, downward.pod, Use::Variables, optional == Some(true)).await? {
                environment.set(format!("{}{key}", source.prefix.as_deref().unwrap_or_default()), value)?;
            }
        }
        for variable in container.env.iter().flatten() {
            if let Some(value) = environment.value_of(variable, container, downward, objects).await? {
                environment.set(variable.name.clone(), value)?;
            }
        }
        Ok(environment)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn into_variables(self) -> impl Iterator<Item = (String, String)> {
        self.variables.into_iter()
    }

    /// For a device plugin's variables, over which the container's own prevail.
    pub(crate) fn set_missing(&mut self, variables: &BTreeMap<String, String>) -> Result<(), String> {
        for (name, value) in variables {
            if !self.variables.contains_key(name) {
                self.set(name.clone(), value.clone().into_bytes())?;
            }
        }
        Ok(())
    }

    fn set(&mut self, name: String, value: Vec<u8>) -> Result<(), String> {
        let Some(value) = String::from_utf8(value).ok().filter(|value| !value.contains('\0')) else {
            return Err(format!("the value of variable {name} is binary, not text: mount it as a file instead"));
        };
        self.bytes += name.len() + value.len();
        self.variables.insert(name, value);
        if self.bytes > MAX_EXPANDED_BYTES { Err(too_large()) } else { Ok(()) }
    }

    /// None for an optional key that does not exist.
    async fn value_of(
        &self,
        variable: &EnvVar,
        container: &Container,
        downward: Downward<'_>,
        objects: &dyn Objects,
    ) -> Result<Option<Vec<u8>>, String> {
        let text = |text: String| Some(text.into_bytes());
        let (None, Some(source)) = (given(&variable.value), &variable.value_from) else {
            return expand(variable.value.as_deref().unwrap_or_default(), |name| self.get(name)).map(text);
        };
        let (reference, key, optional) = if let Some(field) = &source.field_ref {
            return downward.field(&field.field_path).map(text);
        } else if let Some(resource) = &source.resource_field_ref {
            return downward.resource(resource, &container.name).map(text);
        } else if let Some(map) = &source.config_map_key_ref {
            (Reference::config_map(&map.name), &map.key, map.optional == Some(true))
        } else if let Some(secret) = &source.secret_key_ref {
            (Reference::secret(&secret.name), &secret.key, secret.optional == Some(true))
        } else {
            return Err(format!("variable {} has no source that minke knows", variable.name));
        };
        match reference.read(objects, downward.pod, Use::Variables, optional).await?.remove(key) {
            None if !optional => Err(reference.lacks(downward.pod, key)),
            value => Ok(value),
        }
    }
}
