use super::*;

on_each_store! {
    a_rollback_keeps_narrower_choices_and_starts_the_script_nowhere_new,
    an_operators_rule_outlives_a_world_whose_state_does,
    the_narrowest_rule_applies_until_a_wider_one_is_written,
    scripts_are_numbered_and_a_refused_rule_changes_nothing,
}

pub fn rule(map: &str, world: u64, name: &str, enabled: bool) -> WritePluginRule {
    let (map, name) = (map.into(), name.into());
    WritePluginRule {
        scope: Some(Scope { world, map }),
        rule: Some(PluginRule {
            name,
            enabled,
            ..PluginRule::default()
        }),
    }
}

pub fn with_script(mut write: WritePluginRule, version: u32, source: &str) -> WritePluginRule {
    let text = source.to_owned().into();
    write.rule.as_mut().unwrap().source = Some(Source { version, text });
    write
}

/// Every stored version of `drone`.
pub async fn script_versions(db: &Db) -> Vec<Source> {
    let (name, mut all) = (|| "drone".to_owned(), Vec::new());
    for version in db.call(ListSourceVersions { name: name() }).await.versions {
        let name = name();
        all.push(db.call(ReadSource { name, version }).await);
    }
    all
}

async fn the_narrowest_rule_applies_until_a_wider_one_is_written(db: Db) {
    let one = db.open_world("harbor", "0").await.id;
    let two = db.open_world("harbor", "1").await.id;
    let belt = db.open_world("belt", "0").await.id;
    let enabled = async || {
        let mut enabled = Vec::new();
        for world in [one, two, belt] {
            let rules = db.load(world).await.1.plugins.unwrap().rules;
            let names = rules.into_iter().filter(|r| r.enabled).map(|r| r.name);
            enabled.push(names.collect::<String>());
        }
        enabled
    };
    db.call(rule("", 0, "a", true)).await;
    db.call(rule("harbor", 0, "a", false)).await;
    db.call(rule("", one, "a", true)).await;
    db.call(rule("", one, "b", true)).await;
    assert_eq!(enabled().await, ["ab", "", "a"]);
    db.call(rule("harbor", 0, "a", false)).await;
    assert_eq!(enabled().await, ["b", "", "a"]);
    assert_eq!(db.call(rule("", 0, "a", true)).await.revision, 6);
    assert_eq!(enabled().await, ["ab", "a", "a"]);
    assert_eq!(db.call(ListWorlds::default()).await.rules_revision, 6);
}

async fn an_operators_rule_outlives_a_world_whose_state_does(db: Db) {
    let cases = [
        ("harbor", false, 1),
        ("wreck", false, 0),
        ("wreck", true, 1),
    ];
    for (map, keep_state, kept) in cases {
        let mut world = db.world(map).await;
        db.commit(&mut world, mine(1)).await;
        db.call(rule("", world.id, "chosen", false)).await;
        let mut struck = rule("", world.id, "struck", false);
        struck.rule.as_mut().unwrap().problem = "it panicked".into();
        db.call(struck).await;
        for _ in 0..2 {
            db.call(closing(world, keep_state)).await;
            let loaded;
            (world, loaded) = db.open_and_load(map, "0").await;
            let rules = loaded.plugins.unwrap().rules;
            let names: Vec<_> = rules.iter().map(|rule| &*rule.name).collect();
            assert_eq!(names, ["chosen"][..kept]);
            assert_eq!(loaded.entities.len(), kept);
        }
        let (_, other) = db.open_and_load(map, "1").await;
        assert_eq!(other.plugins.unwrap().rules, []);
    }
}

async fn scripts_are_numbered_and_a_refused_rule_changes_nothing(db: Db) {
    let script = |version, source: &str| Source {
        version,
        text: source.to_owned().into(),
    };
    let write = async |script| {
        let mut write = rule("", 0, "drone", true);
        write.rule.as_mut().unwrap().source = Some(script);
        let rules = db.caller.call(&write).await;
        rules.map(|mut rules| rules.rules.remove(0).source.unwrap())
    };
    assert_eq!(write(script(0, "a")).await.unwrap(), script(1, ""));
    assert_eq!(write(script(0, "a")).await.unwrap(), script(1, ""));
    assert_eq!(write(script(0, "b")).await.unwrap(), script(2, ""));
    assert_eq!(write(script(1, "")).await.unwrap(), script(1, ""));
    let versions = script_versions(&db).await;
    assert_eq!(versions, [script(1, "a"), script(2, "b")]);
    let latest = db.call(ListSources {}).await.latest;
    assert_eq!(latest, [("drone".to_owned(), 2)].into());

    let before = db.call(ReadPluginRules::default()).await;
    let error = write(script(3, "c")).await.unwrap_err().to_string();
    assert_eq!(error, "\"drone\" has no version 3");
    let error = db.failure(&rule("", 9, "a", true)).await;
    assert_eq!(error, "there is no open world 9");
    assert_eq!(db.call(ReadPluginRules::default()).await, before);
}

async fn a_rollback_keeps_narrower_choices_and_starts_the_script_nowhere_new(db: Db) {
    let struck = db.open_world("harbor", "0").await.id;
    let write = async |mut write: WritePluginRule, version: u32, problem: &str| {
        let rule = write.rule.as_mut().unwrap();
        rule.problem = problem.into();
        // An enabled one is a new version, which the store numbers.
        let stored = if rule.enabled { 0 } else { version };
        db.call(with_script(write, stored, &version.to_string()))
            .await;
    };
    let roll_back = async |version| {
        let request = RollBackSource {
            scope: None,
            name: "a".into(),
            version,
        };
        db.call(request).await;
        let listed = db.call(ListPluginRules::default()).await;
        assert_eq!(listed.versions_in_use["a"], version);
        let rows = listed.rules.into_iter().map(|ScopedRule { scope, rule }| {
            let (map, rule) = (scope.unwrap().map, rule.unwrap());
            format!("{map}:{}:{}", rule.enabled, rule.source.unwrap().version)
        });
        rows.collect::<Vec<_>>().join(" ")
    };
    for version in [1, 2] {
        write(rule("belt", 0, "a", true), version, "").await;
    }
    assert_eq!(roll_back(1).await, "belt:true:1");

    write(rule("", 0, "a", true), 3, "").await;
    write(rule("belt", 0, "a", false), 3, "").await;
    write(rule("wreck", 0, "a", true), 4, "").await;
    write(rule("", struck, "a", false), 3, "it panicked").await;
    assert_eq!(
        roll_back(2).await,
        ":true:2 belt:false:3 harbor:true:2 wreck:true:4"
    );
    let scope = rule("wreck", 0, "a", true).scope;
    let mut kept = db.call(ReadPluginRules { scope }).await.rules;
    assert_eq!(kept.pop().unwrap().source.unwrap().version, 4);
}
