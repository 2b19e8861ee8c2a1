use super::*;

#[test]
fn the_catalog_refuses_bad_and_repeated_names() {
    let mut catalog = Catalog::default();
    catalog.insert(speaker("a-z_0.9")).unwrap();
    let repeated = catalog.insert(speaker("a-z_0.9"));
    assert_eq!(repeated, Err(CatalogError::Duplicate("a-z_0.9".into())));
    for name in ["", "Upper", "two words", "é", &"x".repeat(65)] {
        let spec = plugin(name, |app| app);
        assert_mentions(&Rig::new().refusal(&spec), &["not a plugin name"]);
        assert!(matches!(
            catalog.insert(spec),
            Err(CatalogError::InvalidName(_))
        ));
    }
}

#[test]
fn the_default_set_leaves_out_optional_plugins() {
    let mut catalog = Catalog::default();
    for spec in [speaker("z"), speaker("m").optional(), speaker("a")] {
        catalog.insert(spec).unwrap();
    }
    assert_eq!(catalog.default_set(), ["z", "a"]);
}

#[test]
fn sorting_puts_needs_first_and_loses_nothing() {
    let mut specs = vec![
        speaker("loop").needs("loop"),
        speaker("a").needs("b"),
        speaker("b"),
        speaker("c"),
    ];
    sort_by_needs(&mut specs);
    let names: Vec<_> = specs.iter().map(PluginSpec::name).collect();
    assert_eq!(names, ["b", "a", "c", "loop"]);
}

#[test]
fn a_host_can_move_between_threads() {
    let mut rig = Rig::new();
    rig.add(&speaker("a"));
    assert_eq!(std::thread::spawn(move || rig.tick()).join().unwrap(), "a");
}
