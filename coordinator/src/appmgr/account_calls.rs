//! What login gateways ask for on a player's behalf.

use std::sync::Arc;

use evershard_cluster::calls::{Failure, Router};
use evershard_protocol::proto::{
    accounts::{AccountExported, Disconnect, EraseAccount, ExportAccount},
    node::Done,
};

use super::placement::Placement;

pub fn router(placement: &Arc<Placement>) -> Router {
    let [kicker, exporter, eraser] = [(); 3].map(|()| placement.clone());
    Router::default()
        .on(move |request| disconnect(kicker.clone(), request))
        .on(move |request| export(exporter.clone(), request))
        .on(move |request| erase(eraser.clone(), request))
}

async fn disconnect(placement: Arc<Placement>, request: Disconnect) -> Result<Done, Failure> {
    placement.disconnect(&request).await?;
    Ok(Done {})
}

async fn export(
    placement: Arc<Placement>,
    request: ExportAccount,
) -> Result<AccountExported, Failure> {
    let export = placement.export(request.account).await?;
    let export = export.ok_or_else(|| Failure("the account is gone".into()))?;
    let json = serde_json::to_string(&export)?;
    Ok(AccountExported { json })
}

async fn erase(placement: Arc<Placement>, request: EraseAccount) -> Result<Done, Failure> {
    placement.erase(request.account).await?;
    Ok(Done {})
}
