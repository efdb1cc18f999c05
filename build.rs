//! Assembles and hashes the Lua scripts, so that the engine ships no SHA-1.
//!
//! - Each `src/primitives/<directory>/<name>.lua` whose name ends in `script` becomes the static
//!   `<DIRECTORY>_<NAME>`.
//! - A line `-- include <path>` is replaced by that file, relative to `src/primitives`.
//! - The name of a constant from any `constants.rs` is replaced by its value. Those files contain only
//!   one-line `const` items with an integer or string literal.
//! - Indentation and comment lines are removed, except `--!` lines, which are flags for the server.

use std::{
    collections::BTreeMap,
    env,
    fmt::Write,
    fs, mem,
    path::{Path, PathBuf},
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
/// Lua literals by name.
type Constants = BTreeMap<String, String>;

const PRIMITIVES: &str = "src/primitives";
const PROTOCOL_CONSTANTS: &str = "src/protocol/constants.rs";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={PRIMITIVES}");
    println!("cargo::rerun-if-changed={PROTOCOL_CONSTANTS}");
    let files = list_files()?;
    let mut constants = Constants::new();
    read_constants(Path::new(PROTOCOL_CONSTANTS), &mut constants)?;
    for path in files.iter().filter(|path| path.ends_with("constants.rs")) {
        read_constants(path, &mut constants)?;
    }
    let mut output = String::new();
    let scripts = files.iter().filter(|path| path.to_string_lossy().ends_with("script.lua"));
    for (index, path) in scripts.enumerate() {
        let name = path.strip_prefix(PRIMITIVES)?.with_extension("");
        let name = name.to_string_lossy().replace(['/', '\\'], "_").to_uppercase();
        let parts = assemble_script(path, &constants)?;
        let sha = sha1_smol::Sha1::from(parts.concat()).digest().to_string();
        let fields = format!("bit: 1 << {index}, sha: {sha:?}, parts: &{parts:?}");
        writeln!(output, "pub(crate) static {name}: Script = Script {{ {fields} }};")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("scripts.rs"), output)?)
}

/// The files in the subdirectories of [`PRIMITIVES`], sorted.
fn list_files() -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(PRIMITIVES)? {
        let directory = entry?.path();
        if directory.is_dir() {
            for file in fs::read_dir(directory)? {
                files.push(file?.path());
            }
        }
    }
    files.sort();
    Ok(files)
}

fn read_constants(path: &Path, constants: &mut Constants) -> Result<()> {
    for line in
        fs::read_to_string(path)?.lines().filter(|line| !line.is_empty() && !line.starts_with(['/', '#']))
    {
        let (name, literal) = parse_constant(line)
            .ok_or_else(|| format!("{}: not a literal constant: {line}", path.display()))?;
        if constants.insert(name.into(), literal).is_some() {
            return Err(format!("{}: {name} is also in another constants.rs", path.display()).into());
        }
    }
    Ok(())
}

/// The name in `pub const NAME: type = literal;`, and the literal in Lua's syntax.
fn parse_constant(line: &str) -> Option<(&str, String)> {
    let (name, definition) = line.split_once("const ")?.1.split_once(':')?;
    let literal = definition.split_once(" = ")?.1.strip_suffix(';')?;
    if literal.starts_with('"') {
        return Some((name, literal.into()));
    }
    let digits = literal.replace('_', "");
    let (digits, radix) = digits.strip_prefix("0x").map_or((&*digits, 10), |digits| (digits, 16));
    Some((name, u64::from_str_radix(digits, radix).ok()?.to_string()))
}

/// The code of `path`, split at its includes so that the binary stores a shared file once.
fn assemble_script(path: &Path, constants: &Constants) -> Result<Vec<String>> {
    let source = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let (mut parts, mut code) = (Vec::new(), String::new());
    for line in source.lines().map(str::trim) {
        if let Some(included) = line.strip_prefix("-- include ") {
            parts.push(mem::take(&mut code));
            parts.extend(assemble_script(&Path::new(PRIMITIVES).join(included), constants)?);
        } else if line.starts_with("--!") || !(line.is_empty() || line.starts_with("--")) {
            writeln!(code, "{}", substitute_constants(line, constants))?;
        }
    }
    parts.push(code);
    parts.retain(|part| !part.is_empty());
    Ok(parts)
}

/// A literal costs a script nothing at run time, unlike a local variable that closures capture.
fn substitute_constants(line: &str, constants: &Constants) -> String {
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    line.split_inclusive(is_separator)
        .flat_map(|token| {
            let (identifier, separator) = token.split_at(token.find(is_separator).unwrap_or(token.len()));
            [constants.get(identifier).map_or(identifier, String::as_str), separator]
        })
        .collect()
}
