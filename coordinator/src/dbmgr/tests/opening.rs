use super::*;

#[tokio::test]
async fn a_path_with_or_without_a_scheme_names_the_same_file() {
    let db = Db::on_sqlite().await;
    db.account("ada").await.unwrap();
    for scheme in ["sqlite:", "sqlite://"] {
        let url = format!("{scheme}{}", &**db.url());
        assert_eq!(Db::at(&url).await.account("ada").await, None);
    }
}

#[tokio::test]
async fn a_mistyped_url_is_fatal_and_shows_no_password() {
    for url in [
        "",
        "sqlite:",
        "mysql://ada:sesame@127.0.0.1/game",
        "ada:sesame@127.0.0.1/game",
        "host=127.0.0.1 password=sesame",
        "postgres:/ada:sesame@127.0.0.1/game",
        "postgres://ada:sesame@127.0.0.1:port/game",
        "postgres://ada:12/sesame@127.0.0.1/game",
    ] {
        // Spawned, as a server does it: the future must be `Send`.
        let error = tokio::spawn(open_store(url)).await.unwrap().err().unwrap();
        let shown = format!("{error} {error:?}");
        assert!(
            shown.contains("database URL") && !shown.contains("sesame"),
            "{shown}"
        );
        assert!(!error.is_transient());
    }
}
