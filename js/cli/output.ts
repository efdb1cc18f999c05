// All output. Control characters are escaped, so text from a server cannot control the terminal.
import { writeSync } from 'node:fs';
import { ExitCode } from './exit-code.js';

const MAX_COLUMN_WIDTH = 60;
const CONTROL_CHARACTERS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** The escape sequences are also valid in JSON strings. */
function escapeControlCharacters(text: string): string {
  return text.replace(
    CONTROL_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export class Output {
  constructor(private readonly isJson: boolean) {}

  /** Prints `value` with --json, and otherwise `rows` as a table. */
  printResult(value: unknown, rows: string[][]): void {
    const lines = this.isJson
      ? [escapeControlCharacters(JSON.stringify(value))]
      : formatTable(rows);
    this.print(lines.map((line) => `${line}\n`).join(''));
  }

  print(text: string): void {
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      // A reader such as `head` may close the pipe early.
      if (error.code === 'EPIPE') return;
      this.printError(error.code ?? 'INTERNAL', `cannot write the result: ${error.message}`);
      process.exit(ExitCode.Other);
    });
    process.stdout.write(text);
  }

  printError(code: string, message: string): void {
    this.#writeStderr({ error: { code, message } }, message);
  }

  printNote(message: string): void {
    this.#writeStderr({ note: message }, message);
  }

  #writeStderr(value: unknown, message: string): void {
    try {
      // `process.stderr` would make a pipe non-blocking, also for a command that shares it.
      writeSync(
        2,
        `${escapeControlCharacters(this.isJson ? JSON.stringify(value) : `leasehold: ${message}`)}\n`,
      );
    } catch {
      // A closed stderr must not prevent the release of the lock.
    }
  }
}

function formatTable(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(escapeControlCharacters));
  const widths: number[] = [];
  for (const row of cells) {
    row.slice(0, -1).forEach((cell, index) => {
      widths[index] = Math.max(widths[index] ?? 0, Math.min(cell.length, MAX_COLUMN_WIDTH));
    });
  }
  const padCell = (cell: string, index: number, row: string[]) =>
    index === row.length - 1 ? cell : cell.padEnd(widths[index] ?? 0);
  return cells.map((row) => row.map(padCell).join('  '));
}

export function formatDuration(ms: number): string {
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
}
