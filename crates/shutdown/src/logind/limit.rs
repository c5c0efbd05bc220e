//! logind's limit on a delay, `InhibitDelayMaxSec`. It is 5 s unless somebody raises it.

use std::path::Path;
use std::time::Duration;

use tokio::fs;
use tokio::time::sleep;

use super::manager::{Error, Manager};

/// logind does not say when it has read its configuration, so it is asked after each of these.
const PAUSES_IN_MILLISECONDS: [u64; 6] = [0, 10, 40, 150, 300, 500];

/// Returns the limit, and why that is still less than `wanted`, if it is.
pub(super) async fn raise(
    manager: &Manager,
    drop_in: &Path,
    wanted: Duration,
) -> Result<(Duration, Option<String>), Error> {
    let mut limit = manager.longest_delay().await?;
    if limit >= wanted {
        return Ok((limit, None));
    }
    let (seconds, file) = (wanted.as_millis().div_ceil(1000), drop_in.display());
    let refusal = |cause: String| Some(format!("logind's InhibitDelayMaxSec should be {seconds}, but {cause}"));
    if let Err(error) = write(drop_in, seconds).await {
        return Ok((limit, refusal(format!("{file} cannot be written: {error}"))));
    }
    if let Err(error) = manager.reload().await {
        return Ok((limit, refusal(format!("logind has not read {file}: {error}"))));
    }
    for pause in PAUSES_IN_MILLISECONDS {
        sleep(Duration::from_millis(pause)).await;
        limit = manager.longest_delay().await?;
        if limit >= wanted {
            tracing::info!("raised logind's InhibitDelayMaxSec to {seconds}, in {file}");
            return Ok((limit, None));
        }
    }
    Ok((limit, refusal(format!("{file} has had no effect; a file that sorts after it may overrule it"))))
}

async fn write(drop_in: &Path, seconds: u128) -> std::io::Result<()> {
    if let Some(directory) = drop_in.parent() {
        fs::create_dir_all(directory).await?;
    }
    let text = format!("# Written by minke, so that pods have time to stop.\n[Login]\nInhibitDelayMaxSec={seconds}\n");
    // logind reads only what ends in `.conf`, so it never sees half of it.
    let draft = drop_in.with_extension("new");
    fs::write(&draft, text).await?;
    fs::rename(&draft, drop_in).await
}
