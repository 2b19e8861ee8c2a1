//! A sandboxed VM, and how its failures are worded.

use std::sync::{Arc, LazyLock};

use evershard_kernel::Rejection;
use mlua::{
    AppDataRefMut, Error, Function, Lua, LuaOptions, LuaString, MultiValue, Result, StdLib, Value,
    chunk::{ChunkMode, Compiler},
};

use super::{
    api::{self, Handlers},
    definitions::Definitions,
    log::one_line,
    meter::{MEMORY_BYTES, Meter, STEPS_PER_TICK, place},
    transaction::Transaction,
};

/// Luau's own words, which `sandbox.luau` looks for too.
const OUT_OF_MEMORY: &str = "not enough memory";
/// No script's file can have this name.
const SANDBOX_CHUNK: &str = "[sandbox]";

static SANDBOX: LazyLock<Vec<u8>> = LazyLock::new(|| {
    // Unoptimised, or it would look up the globals that it changes before it has run.
    let compiler = Compiler::new().set_optimization_level(0);
    (compiler.compile(include_str!("sandbox.luau"))).expect("the sandbox's source is valid")
});

/// A compiled script.
pub(super) struct Program {
    file: String,
    bytecode: Vec<u8>,
}

impl Program {
    pub fn compile(name: &str, source: &str) -> std::result::Result<Self, Rejection> {
        let file = format!("{name}.luau");
        let why = match Compiler::new().compile(source.trim_start_matches('\u{feff}')) {
            Ok(bytecode) => return Ok(Self { file, bytecode }),
            Err(Error::SyntaxError { message, .. }) => message.trim_start_matches(':').to_owned(),
            Err(other) => format!(" {other}"),
        };
        Err(one_line(&format!("{file}:{why}")).into())
    }
}

pub(super) struct Vm {
    pub file: String,
    pub handlers: Arc<Handlers>,
    pub definitions: Definitions,
    /// Calls a handler, and returns whether it succeeded, its error and its line.
    protected_call: Function,
    meter: Meter,
    lua: Lua,
}

/// How a call ended.
pub(super) struct Ending {
    pub steps: u64,
    /// It starts with the file and line.
    pub failure: Option<String>,
    /// What the handler returned.
    pub returned: Value,
}

impl Vm {
    /// Runs the script's top level.
    pub fn start(program: &Program, tx: Transaction) -> std::result::Result<Self, Rejection> {
        let (mut vm, top_level) = Self::prepare(program, tx)
            .map_err(|error| format!("{}: {}", program.file, describe(&error)))?;
        if let Some(failure) = vm.call(&top_level, |_, _| Ok(MultiValue::new())).failure {
            return Err(one_line(&failure).into());
        }
        vm.handlers = Arc::new(vm.lua.remove_app_data().unwrap_or_default());
        vm.definitions = vm.lua.remove_app_data().unwrap_or_default();
        Ok(vm)
    }

    fn prepare(program: &Program, tx: Transaction) -> Result<(Self, Function)> {
        let libraries = [StdLib::STRING, StdLib::UTF8, StdLib::BIT, StdLib::MATH];
        let libraries = (libraries.into_iter()).fold(StdLib::TABLE | StdLib::DEBUG, |a, b| a | b);
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        lua.set_app_data(tx);
        lua.set_app_data(Handlers::default());
        lua.set_app_data(Definitions::default());
        let meter = Meter::install(&lua, &program.file)?;
        api::install(&lua, &meter)?;

        let load = |name: &str, bytecode: &[u8]| {
            let chunk = lua.load(bytecode).set_name(format!("={name}"));
            chunk.set_mode(ChunkMode::Binary).into_function()
        };
        let charging = meter.clone();
        let protected_call = load(SANDBOX_CHUNK, &SANDBOX)?.call((
            program.file.as_str(),
            lua.create_function(move |lua, steps: f64| charging.charge(lua, steps as usize))?,
            lua.create_function(|_, failure: Value| Ok(describe_value(&failure)))?,
            lua.create_function(|lua, text: LuaString| {
                Transaction::of(lua).log.print(&text.to_string_lossy());
                Ok(())
            })?,
        ))?;
        lua.sandbox(true)?;
        let top_level = load(&program.file, &program.bytecode)?;
        let vm = Self {
            file: program.file.clone(),
            handlers: Arc::default(),
            definitions: Definitions::default(),
            protected_call,
            meter,
            lua,
        };
        Ok((vm, top_level))
    }

    pub fn tx(&self) -> AppDataRefMut<'_, Transaction> {
        Transaction::of(&self.lua)
    }

    /// Making the arguments counts towards the call's limits.
    pub fn call(
        &self,
        handler: &Function,
        arguments: impl FnOnce(&Lua, &Meter) -> Result<MultiValue>,
    ) -> Ending {
        self.call_and_read(handler, arguments, |_, _, _| Ok(()))
    }

    /// So does reading what it has returned, and an error in that is the call's.
    pub fn call_and_read(
        &self,
        handler: &Function,
        arguments: impl FnOnce(&Lua, &Meter) -> Result<MultiValue>,
        read: impl FnOnce(&Lua, &Meter, &Value) -> Result<()>,
    ) -> Ending {
        self.meter.begin_call(&self.lua);
        let result = arguments(&self.lua, &self.meter)
            .and_then(|arguments| self.protected_call.call((handler, arguments)))
            .and_then(|ended: (bool, Value, _)| match ended.0 {
                true => read(&self.lua, &self.meter, &ended.1).map(|()| ended),
                false => Ok(ended),
            });
        let (mut steps, stopped) = self.meter.end_call();
        let mut returned = Value::Nil;
        let failure: Option<(String, Option<usize>)> = match result {
            Ok((true, value, _)) => {
                returned = value;
                None
            }
            Ok((false, failure, line)) => Some((describe_value(&failure), line)),
            Err(error) => Some((describe(&error), None)),
        };
        let failure = failure.map(|(mut message, line)| {
            if message == OUT_OF_MEMORY {
                message = format!("the script needs over {} MiB of memory", MEMORY_BYTES >> 20);
                // A collection takes long, so once a tick is enough.
                self.meter.collect_garbage(&self.lua);
                steps = STEPS_PER_TICK;
            }
            if message.starts_with(&format!("{}:", self.file)) {
                return message;
            }
            let line = line.or_else(|| handler.info().line_defined);
            format!("{}: {}", place(&self.file, line), without_sandbox(&message))
        });
        Ending {
            steps,
            failure: stopped.or(failure),
            returned,
        }
    }
}

/// A built-in blames its caller, which is its wrapper.
fn without_sandbox(message: &str) -> &str {
    let rest = message.strip_prefix(SANDBOX_CHUNK);
    rest.and_then(|rest| rest.split_once(": "))
        .map_or(message, |(_, message)| message)
}

fn describe_value(failure: &Value) -> String {
    match failure {
        Value::String(text) => text.to_string_lossy(),
        Value::Error(error) => describe(error),
        Value::Integer(number) => number.to_string(),
        Value::Number(number) => number.to_string(),
        other => format!("an error of type {}", other.type_name()),
    }
}

fn describe(error: &Error) -> String {
    match error {
        Error::CallbackError { cause, .. } => describe(cause),
        Error::MemoryError(_) => OUT_OF_MEMORY.into(),
        Error::RuntimeError(message) => message.clone(),
        Error::BadArgument { pos, cause, .. } => format!("argument {pos}: {}", describe(cause)),
        Error::FromLuaConversionError { from, to, .. } => {
            let wanted = match to.to_lowercase() {
                to if to.contains("string") => "string".into(),
                to if to == "f64" => "number".into(),
                to => to,
            };
            format!("expected a {wanted}, got {from}")
        }
        other => other.to_string(),
    }
}
