//! Bots in the expanse pace along its borders, and circle the corner where four regions meet.

use std::time::Duration;

use evershard::{
    client::bots::{Bot, TurnError},
    prelude::*,
};
use tokio::time::sleep;

pub const MAP: &str = "expanse";
const CORNER: f32 = 128.0;
/// Far enough from a border to have crossed it, and near enough not to have.
const WIDE: f32 = 11.0;
const NARROW: f32 = 2.0;
const STEP: Duration = Duration::from_millis(100);
const STEPS_TO_A_LEG: usize = 36;

pub async fn patrol(bot: &Bot) -> Result<(), TurnError> {
    let legs = match bot.random().below(3) {
        0 => [
            (NARROW, WIDE),
            (-NARROW, 0.0),
            (NARROW, -WIDE),
            (-NARROW, 0.0),
        ],
        1 => [(WIDE, WIDE), (-WIDE, WIDE), (-WIDE, -WIDE), (WIDE, -WIDE)],
        _ => [(WIDE, WIDE), (-WIDE, -WIDE), (WIDE, -WIDE), (-WIDE, WIDE)],
    };
    for (x, z) in legs {
        if bot.client().view(|view| view.map() != MAP) {
            break;
        }
        bot.client().move_to(Point::new(CORNER + x, CORNER + z))?;
        for _ in 0..STEPS_TO_A_LEG {
            #[cfg(feature = "testing")]
            super::super::strays::call(bot);
            sleep(STEP).await;
        }
    }
    Ok(())
}
