//! The runtime's own events if it has any, and otherwise the exits that this client can see for itself.

use futures_util::{StreamExt, stream};
use minke_cri::{ContainerEventResponse, Error, ErrorKind, Events, Result};
use minke_grpc::Answers;
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

use super::channel::Channel;
use super::exits::{self, Exits, Subject};
use crate::calls::GET_CONTAINER_EVENTS;
use crate::wire::to_error;

/// A runtime that has events sends nothing, not even headers, until the first. So this cannot wait to learn which
/// kind it has, and prepares for both. The listing's round trips also see the subscription in place.
pub(super) async fn subscribe(channel: Channel, starts: broadcast::Receiver<Subject>) -> Result<Events> {
    let connection = channel.connection().await?;
    let call = connection.clone().stream(GET_CONTAINER_EVENTS, ());
    let first = AbortOnDropHandle::new(tokio::spawn(async {
        let mut rest = call.await.map_err(to_error)?;
        Ok::<_, Error>(rest.next().await.map_err(to_error)?.map(|first| (first, rest)))
    }));
    let live = exits::list_live(&channel).await?;
    let choose = async move {
        match first.await.unwrap_or_else(|error| Err(Error::new(ErrorKind::Failed, error.to_string()))) {
            Ok(Some((first, rest))) => stream::iter([Ok(first)]).chain(own_events(rest)).boxed(),
            // CRI-O ends the call at once, unless its events are turned on.
            Ok(None) | Err(Error { kind: ErrorKind::Unimplemented, .. }) => {
                tracing::debug!("the runtime has no events, so its processes are watched");
                Exits::new(channel, connection, starts, live.into_keys()).into_events()
            }
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    };
    Ok(stream::once(choose).flatten().boxed())
}

fn own_events(answers: Answers<ContainerEventResponse>) -> Events {
    let next = |answers: Option<Answers<ContainerEventResponse>>| async move {
        let mut answers = answers?;
        let ended = || Error::new(ErrorKind::Unavailable, "the runtime ended its stream of events");
        let event = answers.next().await.map_err(to_error).and_then(|event| event.ok_or_else(ended));
        let rest = event.is_ok().then_some(answers);
        Some((event, rest))
    };
    stream::unfold(Some(answers), next).boxed()
}
