use super::*;

fn declarer(name: &'static str, key: &'static str, identity: &'static str) -> PluginSpec {
    plugin(name, move |app| {
        let plugin = building_plugin(app);
        declare(app, key.into(), identity, (plugin, key));
        declare(app, format!("{name} number"), "u8", 1_u8);
        app
    })
}

fn declared(rig: &Rig) -> Vec<String> {
    let all = rig
        .world
        .resource::<Declarations>()
        .iter::<(String, &str)>();
    all.map(|(plugin, key)| format!("{plugin}:{key}")).collect()
}

#[test]
fn a_key_stays_until_its_last_plugin_is_gone() {
    let mut rig = Rig::new();
    rig.add(&declarer("b", "mine", "Mine"))
        .add(&declarer("a", "mine", "Mine"));
    rig.add(&declarer("c", "hull", "Hull"));
    assert_eq!(declared(&rig), ["c:hull", "a:mine"]);
    assert_eq!(declared(rig.remove("a")), ["c:hull", "b:mine"]);
    assert_eq!(declared(rig.remove("b")), ["c:hull"]);
    assert_eq!(rig.world.resource::<Declarations>().generation(), 5);
}

#[test]
fn one_key_cannot_mean_two_things() {
    let mut rig = Rig::new();
    rig.add(&declarer("a", "mine", "a::Mine"));
    let refusal = rig.refusal(&declarer("b", "mine", "b::Mine"));
    assert_mentions(&refusal, &["`a`", "`b`", "a::Mine", "b::Mine"]);
    assert_eq!(declared(&rig), ["a:mine"]);
    assert_eq!(rig.world.resource::<Declarations>().generation(), 1);
}
