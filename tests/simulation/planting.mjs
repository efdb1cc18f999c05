// Rewrites source text so that the environment variable PLANTED_BUG, an index, selects a bug.

/** The function that the planted Rust code calls, for the end of `lib.rs`. */
export const RUST_SELECTOR = `
fn is_planted(index: usize) -> bool {
    static SELECTED: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("PLANTED_BUG").ok()?.parse().ok());
    *SELECTED == Some(index)
}
`;

/** `select_planted_bug` in redis/lua.rs resolves the Lua form. */
function formatAlternative(file, index, code, replacement) {
  return file.endsWith('.lua')
    ? `\`${index}\`${code}\`${replacement}\``
    : `(if crate::is_planted(${index}) { ${replacement} } else { ${code} })`;
}

/** Returns the new text of each file that has a bug. `readSource(file)` returns the original. */
export function plantBugs(bugs, readSource) {
  const sources = new Map();
  for (const file of new Set(bugs.map(([, file]) => file))) {
    const source = readSource(file);
    const edits = bugs.flatMap(([name, bugFile, code, replacement], index) => {
      if (bugFile !== file) return [];
      const matchCount = source.split(code).length - 1;
      if (matchCount !== 1) {
        throw new Error(`"${name}" matches ${matchCount} times in src/${file}; update it.`);
      }
      const start = source.indexOf(code);
      const text = formatAlternative(file, index, code, replacement);
      return [{ name, start, end: start + code.length, text }];
    });
    let [planted, offset] = ['', 0];
    for (const { name, start, end, text } of edits.toSorted((a, b) => a.start - b.start)) {
      if (start < offset) throw new Error(`"${name}" overlaps another bug in src/${file}.`);
      [planted, offset] = [planted + source.slice(offset, start) + text, end];
    }
    sources.set(file, planted + source.slice(offset));
  }
  return sources;
}
