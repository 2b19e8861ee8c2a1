use clap::{ArgAction, value_parser};

use super::*;

/// The value that `dev` gets for `flag`.
fn setting(file: impl AsRef<[u8]>, flag: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let dev = Command::new("dev").args([
        (Arg::new("test_grace").long("test-grace"))
            .value_parser(value_parser!(u8))
            .default_value("30"),
        (Arg::new("test_format").long("test-format")).value_parser(["text", "json"]),
        (Arg::new("test_switch").long("test-switch"))
            .action(ArgAction::SetTrue)
            .value_parser(value_parser!(bool)),
        (Arg::new("test_data").long("test-data")).value_name("DIR"),
        (Arg::new("test_hosts").long("test-hosts")).value_delimiter(','),
    ]);
    let file = File::parse(file.as_ref())?;
    let command = apply(Command::new("game").subcommand(dev), &["dev"], &file)?;
    let matches = command.try_get_matches_from(["game", "dev"].iter().chain(arguments))?;
    let values = matches.subcommand_matches("dev").unwrap().get_raw(flag);
    let values: Vec<_> = values.unwrap().map(|raw| raw.to_str().unwrap()).collect();
    Ok(values.join(" "))
}

#[test]
fn a_flag_beats_the_commands_table_which_beats_the_top_which_beats_the_default() {
    let grace = |file, arguments| setting(file, "test_grace", arguments).unwrap();
    assert_eq!(grace("", &[]), "30");
    assert_eq!(grace("test_grace = 1", &[]), "1");
    assert_eq!(grace("test_grace = 1\n[dev]\ntest-grace = 2", &[]), "2");
    assert_eq!(grace("[dev]\ntest-grace = 2", &["--test-grace", "3"]), "3");
}

#[test]
fn a_switch_can_be_set_in_the_file() {
    let switch = |file| setting(file, "test_switch", &[]).unwrap();
    assert_eq!(
        [switch(""), switch("test-switch = true")],
        ["false", "true"]
    );
}

#[test]
fn a_file_from_windows_reads_as_a_clean_one() {
    let text = "\u{FEFF}# Réglages\r\n[Dev]\r\n\"Test Grace\" = 2\r\nTEST_FORMAT = \"JSON\"\r\n\
                test-data = '..\\données'\r\ntest-hosts = [\"a\", \"b,c\"]\r\n";
    let files: [Vec<u8>; 3] = [
        text.into(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for file in files {
        let value = |flag| setting(&file, flag, &[]).unwrap();
        assert_eq!(value("test_grace"), "2");
        assert_eq!(value("test_format"), "json");
        assert_eq!(value("test_hosts"), "a b c");
        let data = value("test_data");
        assert!(std::path::Path::new(&data).ends_with("données"), "{data}");
    }
}

#[test]
fn a_mistake_is_named_and_no_value_is_shown() {
    let cases: [(&[u8], &str); 12] = [
        (
            b"test_garce = 1",
            "`test_garce`; the nearest is `test-grace`",
        ),
        (b"[dve]\ntest-grace = 1", "[dve]; the nearest is [dev]"),
        (
            b"[dev.test-grace]",
            "`test-grace` must be a value or a list",
        ),
        (b"test_grace = 1\ntest-grace = 2", "are the same setting"),
        (b"test-grace = 'sesame'", "`test-grace`: invalid digit"),
        (b"test-grace = [1, 2]", "it takes one value"),
        (b"test-format = 'sesame'", "it must be one of text, json"),
        (b"\ntest-grace = 1,5", "write decimals with a point"),
        (br#"test-data = "C:\sesame""#, "in single quotes"),
        (br#"test-data = "sesame\new""#, "in single quotes"),
        ("test-data = “sesame”".as_bytes(), "use straight quotes"),
        (b"\n# caf\xE9", "line 2 is in an unknown encoding"),
    ];
    for (file, expected) in cases {
        let error = format!("{:#}", setting(file, "test_grace", &[]).unwrap_err());
        assert!(
            error.starts_with(FILE) && error.contains(expected) && !error.contains("sesame"),
            "{error}"
        );
    }
}
