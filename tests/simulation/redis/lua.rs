//! Runs scripts in Lua 5.1, converting values as Redis does. A thread keeps one interpreter and
//! compiles each script once.

use super::{
    bulk,
    cluster::SlotState,
    error,
    store::{Bytes, Store, get_keys},
};
use leasehold::resp::Value;
use mlua::{Function, Lua, MultiValue};
use std::{cell::RefCell, env, rc::Rc};

const NO_GLOBALS: &str = "setmetatable(_G, {
  __index = function(_, name) error('nonexistent global variable ' .. name) end,
  __newindex = function(_, name) error('attempt to set the global ' .. name) end})";

/// A script that runs more would block a real server indefinitely.
const MAX_COMMANDS: u32 = 100_000;

pub(crate) struct Script {
    pub sha: String,
    source: Bytes,
    function: Function,
}

#[derive(Default)]
struct ScriptContext {
    store: Store,
    slot_state: SlotState,
    failure: Option<String>,
    command_count: u32,
    /// The keys that Dragonfly would let the script use; `None` for any.
    declared_keys: Option<Vec<Bytes>>,
}

thread_local! {
    static LUA: Lua = create_interpreter().expect("Lua starts");
    static SCRIPTS: RefCell<Vec<Rc<Script>>> = RefCell::default();
    static CONTEXT: RefCell<ScriptContext> = RefCell::default();
}

fn create_interpreter() -> mlua::Result<Lua> {
    let lua = Lua::new();
    let redis = lua.create_table()?;
    redis.set("pcall", lua.create_function(|lua, args| to_lua(lua, execute_command(args)))?)?;
    let strict = lua.create_function(|lua, args| match execute_command(args) {
        Value::Error(text) => {
            CONTEXT.with_borrow_mut(|run| run.failure = Some(text));
            Err(mlua::Error::runtime("a command failed"))
        }
        reply => to_lua(lua, reply),
    })?;
    redis.set("call", strict)?;
    lua.globals().set("redis", redis)?;
    lua.load(NO_GLOBALS).exec()?;
    Ok(lua)
}

fn execute_command(args: MultiValue) -> Value {
    let arg = |value: &mlua::Value| match value {
        mlua::Value::String(text) => Some(text.as_bytes().to_vec()),
        mlua::Value::Integer(number) => Some(number.to_string().into_bytes()),
        mlua::Value::Number(number) => Some(number.to_string().into_bytes()),
        _ => None,
    };
    let Some(args) = args.iter().map(arg).collect::<Option<Vec<_>>>() else {
        return error("ERR Lua redis lib command arguments must be strings or integers");
    };
    let (command, args) = (str::from_utf8(&args[0]).expect("a command's name"), &args[1..]);
    CONTEXT.with_borrow_mut(|run| {
        run.command_count += 1;
        assert!(run.command_count < MAX_COMMANDS, "busy loop: a script has run {MAX_COMMANDS} commands");
        // During a migration, a key that this node lacks may be on the other node.
        let keys = get_keys(command, args);
        if let Some(declared) = &run.declared_keys
            && keys.iter().any(|key| !declared.contains(key))
        {
            return error("ERR script tried accessing undeclared key");
        }
        let is_strict = match run.slot_state {
            SlotState::Stable => false,
            SlotState::Migrating => true,
            SlotState::Importing => keys.iter().any(|key| *key != keys[0]),
        };
        if is_strict && keys.iter().any(|key| !run.store.keys.contains_key(key)) {
            return error("ERR Script attempted to access a non local key in a cluster node");
        }
        run.store.execute(command, args)
    })
}

fn to_lua(lua: &Lua, reply: Value) -> mlua::Result<mlua::Value> {
    Ok(match reply {
        Value::Null => mlua::Value::Boolean(false),
        Value::Int(number) => mlua::Value::Number(number as f64),
        Value::Bytes(bytes) => mlua::Value::String(lua.create_string(bytes)?),
        Value::Error(text) => mlua::Value::Table(lua.create_table_from([("err", text)])?),
        Value::List(items) | Value::Push(items) => {
            let items = items.into_iter().map(|item| to_lua(lua, item)).collect::<mlua::Result<Vec<_>>>()?;
            mlua::Value::Table(lua.create_sequence_from(items)?)
        }
    })
}

fn from_lua(value: mlua::Value) -> Value {
    match value {
        mlua::Value::Boolean(true) => Value::Int(1),
        mlua::Value::Integer(number) => Value::Int(number),
        mlua::Value::Number(number) => Value::Int(number as i64),
        mlua::Value::String(text) => bulk(&*text.as_bytes()),
        mlua::Value::Table(table) => Value::List(table.sequence_values().flatten().map(from_lua).collect()),
        _ => Value::Null,
    }
}

/// Whether a reply to `operation` contains a success that the engine confirms with WAIT.
fn needs_replicas(operation: &[u8], reply: &Value) -> bool {
    matches!(operation, b"acquire" | b"renew" | b"resume" | b"raise_token")
        && match reply.items() {
            [_token, _spare, results @ ..] if !results.is_empty() => {
                results.iter().any(|result| matches!(result, Value::Int(_)))
            }
            // The plain lock's fast path, which grants everything.
            _ => true,
        }
}

/// Resolves the alternatives that `plant.mjs` has put in a script, each as `` `index`code`replacement` ``.
/// A shipped script has none.
fn select_planted_bug(source: &[u8]) -> Bytes {
    let selected_index = env::var("PLANTED_BUG").unwrap_or_default();
    let parts: Vec<_> = source.split(|&byte| byte == b'`').collect();
    let resolve = |chunk: &[&[u8]]| match *chunk {
        [text, index, _, replacement] if index == selected_index.as_bytes() => [text, replacement].concat(),
        [text, _, code, _] => [text, code].concat(),
        _ => chunk.concat(),
    };
    parts.chunks(4).flat_map(resolve).collect()
}

impl Script {
    pub(crate) fn compile(source: &Bytes) -> Rc<Self> {
        SCRIPTS.with_borrow_mut(|scripts| {
            if let Some(known) = scripts.iter().find(|script| script.source == *source) {
                return known.clone();
            }
            let function =
                LUA.with(|lua| lua.load(select_planted_bug(source)).set_name("@user_script").into_function());
            let sha = sha1_smol::Sha1::from(source).digest().to_string();
            let script =
                Rc::new(Self { sha, source: source.clone(), function: function.expect("valid Lua") });
            scripts.push(script.clone());
            script
        })
    }

    pub(crate) fn run(
        &self,
        store: &mut Store,
        keys: &[Bytes],
        args: &[Bytes],
        slot_state: SlotState,
    ) -> Value {
        let allows_any_key = self.source.starts_with(b"--!df flags=allow-undeclared-keys\n");
        let declared_keys = (!allows_any_key).then(|| keys.to_vec());
        let write_count = store.written.len();
        CONTEXT.set(ScriptContext {
            store: std::mem::take(store),
            slot_state,
            failure: None,
            command_count: 0,
            declared_keys,
        });
        let result = LUA.with(|lua| {
            let globals = lua.globals();
            for (name, args) in [("KEYS", keys), ("ARGV", args)] {
                let args = args.iter().map(|arg| mlua::BString::from(&arg[..]));
                globals.raw_set(name, lua.create_sequence_from(args)?)?;
            }
            self.function.call(()).map(from_lua)
        });
        let run = CONTEXT.take();
        *store = run.store;
        // The keyspace probe and the routing checks have no arguments.
        if let (Ok(reply), Some(operation)) = (&result, args.first()) {
            assert!(
                store.written.len() > write_count || !needs_replicas(operation, reply),
                "replicated: a successful {} propagated nothing, so its WAIT covers nothing",
                operation.escape_ascii()
            );
        }
        result.unwrap_or_else(|lua_error| {
            let text = run.failure.unwrap_or_else(|| format!("ERR {lua_error}").replace('\n', " "));
            error(format!("{text} script: {}, on @user_script:1.", self.sha))
        })
    }
}
