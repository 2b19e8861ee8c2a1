//! Goods for credits, at the prices of the table `goods`. A purchase changes the wallet and the
//! cargo in one tick, so it is saved whole or not at all.

use evershard::prelude::*;

use super::protos::{Bought, Buy, Cargo, Good, Purchases, Wallet};

pub struct ShopPlugin;

impl Plugin for ShopPlugin {
    fn build(&self, app: &mut App) {
        app.table_with::<Good>("goods", TableRules::new().sent_to_clients())
            .replicate::<Cargo>(Audience::Owner)
            .persist::<Cargo>("cargo")
            .persist::<Purchases>("purchases")
            .accept::<Buy>()
            .add_systems(Update, (fit_holds, sell).chain());
    }
}

fn fit_holds(new: Query<Entity, (With<Character>, Without<Cargo>)>, mut commands: Commands) {
    for character in &new {
        commands.entity(character).insert(Cargo::default());
    }
}

fn sell(
    mut calls: MessageReader<Call<Buy>>,
    goods: Res<Table<Good>>,
    mut ships: Query<(&mut Wallet, &mut Cargo)>,
    mut rpcs: Rpcs,
    mut commands: Commands,
) {
    for call in calls.read() {
        let Ok((mut wallet, mut cargo)) = ships.get_mut(call.caller) else {
            rpcs.refuse(call, "you have no wallet");
            continue;
        };
        let Some(Good { name, price }) = goods.get(&call.good) else {
            rpcs.refuse(call, "the shop does not sell that");
            continue;
        };
        let (count, funds) = (call.count, wallet.credits);
        let cost = price.checked_mul(count).filter(|&cost| cost <= funds);
        let carried = count.checked_add(cargo.goods.get(name).copied().unwrap_or(0));
        match (cost, carried) {
            _ if count == 0 => rpcs.refuse(call, "you can buy 1 or more"),
            (None, _) => rpcs.refuse(
                call,
                format!("{name} costs {price} each, and you have {funds}"),
            ),
            (_, None) => rpcs.refuse(call, format!("your hold has no room for that much {name}")),
            (Some(cost), Some(carried)) => {
                wallet.credits -= cost;
                cargo.goods.insert(name.clone(), carried);
                let good = name.clone();
                let bought = Bought { good, count };
                note_purchase(&mut commands.entity(call.caller), bought.clone(), cost);
                rpcs.send_durable(call.caller, bought);
            }
        }
    }
}

/// The simulation adds these up, to see that no goods and no credits appear or vanish.
fn note_purchase(buyer: &mut EntityCommands, Bought { good, count }: Bought, cost: u64) {
    let mut purchases = buyer.entry::<Purchases>();
    purchases.or_default().and_modify(move |mut purchases| {
        purchases.credits = purchases.credits.saturating_add(cost);
        let total = purchases.goods.entry(good).or_default();
        *total = total.saturating_add(count);
    });
}
