//! Requests to the admin API, and how their answers are printed.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use evershard_coordinator::appmgr::TOOL_HEADER;
use evershard_transport::http_client::{HttpClient, PlainHttp};
use reqwest::{Method, Response};
use serde_json::Value;
use time::OffsetDateTime;

use crate::cli::output;

const TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Request {
    method: Method,
    /// The segments after `/admin`.
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    body: Option<Value>,
    pub timeout: Duration,
}

impl Request {
    pub fn new(method: Method, path: &[&str]) -> Self {
        Self {
            method,
            path: path.iter().map(|&segment| segment.to_owned()).collect(),
            query: Vec::new(),
            body: None,
            timeout: TIMEOUT,
        }
    }

    /// Adds a parameter, if it has a value.
    pub fn query(mut self, key: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|it| (key, it.to_string())));
        self
    }

    pub fn json(mut self, body: Value) -> Self {
        self.body = Some(body);
        self
    }
}

pub(super) fn get(path: &[&str]) -> Request {
    Request::new(Method::GET, path)
}

pub(super) fn post(path: &[&str]) -> Request {
    Request::new(Method::POST, path)
}

pub(super) struct Admin {
    servers: Vec<HttpClient>,
    token: String,
    /// Whether `--json` was given.
    pub json: bool,
}

impl Admin {
    pub fn new(urls: &str, token: Option<String>, json: bool) -> anyhow::Result<Self> {
        let parse = |url: &str| {
            let builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT);
            HttpClient::new(url.trim(), PlainHttp::ThisMachine, builder)
                .with_context(|| format!("cannot send the admin token to {url:?}"))
        };
        Ok(Self {
            servers: urls.split(',').map(parse).collect::<Result<_, _>>()?,
            token: token.context("set EVERSHARD_ADMIN_TOKEN; `dev` keeps its token in its data folder, as `admin-token`")?,
            json,
        })
    }

    /// Prints a list as JSON, or else as a table of the keys in `columns`, which spaces separate.
    pub fn print(&self, rows: &Value, columns: &str) -> anyhow::Result<()> {
        if self.json {
            return output::line(rows);
        }
        let columns: Vec<_> = columns.split(' ').collect();
        let show = |row: &Value, column: &str| match row[column].as_i64() {
            Some(millis) if column.ends_with("_at") => time_cell(millis),
            _ => cell(&row[column]),
        };
        let cells = |row: &Value| columns.iter().map(|column| show(row, column)).collect();
        output::table(&columns, rows.as_array().into_iter().flatten().map(cells))
    }

    pub async fn ask(&self, request: &Request) -> anyhow::Result<Value> {
        read_json(self.send(request).await?).await
    }

    /// Asks the first server that can be reached. A refusal is an error.
    pub async fn send(&self, request: &Request) -> anyhow::Result<Response> {
        let mut failure = anyhow!("no URL was given");
        for HttpClient { url: base, http } in &self.servers {
            let mut url = base.clone();
            url.path_segments_mut()
                .map_err(|()| anyhow!("{base} cannot have a path"))?
                .pop_if_empty()
                .push("admin")
                .extend(&request.path);
            let mut builder = http
                .request(request.method.clone(), url)
                .query(&request.query)
                .timeout(request.timeout)
                .header(TOOL_HEADER, "ctl")
                .bearer_auth(self.token.trim());
            if let Some(body) = &request.body {
                builder = builder.json(body);
            }
            match builder.send().await.map_err(reqwest::Error::without_url) {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let answer = read_json(response).await?;
                    bail!("{}", answer["error"].as_str().unwrap_or(status.as_str()));
                }
                Err(error) if error.is_connect() => {
                    failure = anyhow!(error).context(format!("cannot reach {base}"));
                }
                Err(error) => return Err(error).context(format!("{base} did not answer")),
            }
        }
        Err(failure)
    }
}

async fn read_json(response: Response) -> anyhow::Result<Value> {
    let server = response.url().origin().ascii_serialization();
    let context = format!(
        "{server} answered {}, and not as an admin API",
        response.status()
    );
    response.json().await.context(context)
}

/// Milliseconds of Unix time, as in RFC 3339.
fn time_cell(millis: i64) -> String {
    let Ok(time) = OffsetDateTime::from_unix_timestamp(millis / 1000) else {
        return millis.to_string();
    };
    let (hour, minute, second) = time.to_hms();
    format!("{}T{hour:02}:{minute:02}:{second:02}Z", time.date())
}

/// A value as a table shows it.
pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.contains('\n') && text.len() > 200 => {
            format!("{}...", text.lines().next().unwrap_or_default())
        }
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        Value::Number(number) if number.is_f64() => {
            format!("{:.1}", number.as_f64().unwrap_or_default())
        }
        other => other.to_string(),
    }
}
