//! The `movement` plugin. A client gives a destination, waypoints or a direction; server code
//! inserts a [`Goal`], a [`Path`] or a [`Steering`]. Either way the server owns speed and walls.

mod calls;
mod flying;
mod grounding;
mod obstacles;
mod routing;
mod saved;
mod vetoes;
mod walking;

use crate::prelude::*;

pub(crate) fn register(catalog: &mut Catalog) {
    catalog.insert_built_in(PluginSpec::new("movement", build), BuiltIn::default());
}

fn build(app: &mut App) {
    calls::add(app);
    saved::add(app);
    let steps = (
        obstacles::make_way,
        flying::come_down,
        flying::aim,
        routing::find_routes,
        walking::walk,
        walking::steer,
        flying::fly,
        calls::report_failures,
    );
    let checks = (vetoes::stop_vetoed, calls::undo_refused);
    app.add_systems(Phase::Move, checks.chain().before(Stepping))
        .add_systems(Phase::Move, steps.chain().in_set(Stepping));
    if grounding::is_3d(app) {
        let grounding = (grounding::put_on_floor, grounding::land).chain();
        let grounding = grounding.in_set(Stepping).before(obstacles::make_way);
        app.add_systems(Phase::Move, grounding);
    }
}
