// The results as text for the terminal, and as Markdown for docs/performance.md.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../toolchain/index.mjs';
import { renderChart } from './chart.mjs';
import { isPeer } from './libraries.mjs';
import { METRICS } from './statistics.mjs';

const [START, END] = ['<!-- bench:start -->', '<!-- bench:end -->'];
const COLUMNS = {
  rate: 'Rate, /s',
  p50: 'p50, ms',
  p99: 'p99, ms',
  clientCpu: 'Client CPU, µs',
  serverCpu: 'Server CPU, µs',
};

const formatNumber = (value) => value?.toLocaleString('en', { maximumSignificantDigits: 3 }) ?? '';
const formatPercent = (ratio) => `${Math.round(ratio * 100)}%`;

/** Returns one cell per entry of COLUMNS, then a cell with the remaining metrics. */
function formatCells({ statistics, error }) {
  if (error) return [...Object.keys(COLUMNS).map(() => ''), `failed: ${error}`];
  const notes = Object.keys(METRICS)
    .filter((metric) => !(metric in COLUMNS) && metric !== 'smallestShare' && metric in statistics)
    .map((metric) => `${formatNumber(statistics[metric])} ${METRICS[metric].label}`);
  if (statistics.shares)
    notes.push(`shares ${statistics.shares.map((share) => Math.round(share * 100)).join(' ')} %`);
  return [
    ...Object.keys(COLUMNS).map((metric) => formatNumber(statistics[metric])),
    notes.join(', '),
  ];
}

export function formatCheck({ target, value, peer, ratio, ratioToBare, status }) {
  const { label } = METRICS[target.metric];
  if (!peer) {
    const limit = 'atMost' in target ? `at most ${target.atMost}` : `at least ${target.atLeast}`;
    return `${label} ${formatNumber(value)} (${limit}${target.aim ? `, aim ${target.aim}` : ''}): ${status}`;
  }
  const alternative = target.orRatioToBare
    ? ` or ${formatPercent(target.orRatioToBare)} of bare`
    : '';
  const goals = `needs ${target.required}×${alternative}${target.aim ? `, aim ${target.aim}×` : ''}`;
  const bare = ratioToBare && isPeer(peer) ? `, ${formatPercent(ratioToBare)} of bare` : '';
  return `${label} ${formatNumber(ratio)}× ${peer} (${goals})${bare}: ${status}`;
}

function formatLine(name, row) {
  const columns = row.slice(0, -1).map((cell) => cell.padStart(16));
  return `  ${name.padEnd(26)}${columns.join('')}  ${row.at(-1)}`.trimEnd();
}

export const formatResult = (result) => formatLine(result.name, formatCells(result));

export function formatCase({ results, checks }) {
  return [
    formatLine('', [...Object.values(COLUMNS), '']),
    ...results.map(formatResult),
    ...checks.map((status) => `  → ${formatCheck(status)}`),
  ].join('\n');
}

/**
 * Returns rows for leasehold, the peers it is compared with, the bare loop, and any that failed.
 */
function createCaseRows({ benchCase, results, checks }) {
  const compared = checks.flatMap(({ peer }) => peer ?? []);
  return results
    .filter(
      ({ name, error }) =>
        error || !isPeer(name) || !compared.some(isPeer) || compared.includes(name),
    )
    .map((result, index) => [
      index === 0 ? `\`${benchCase.id}\`` : '',
      result.name,
      ...formatCells(result),
      result.name === 'leasehold' ? checks.map(formatCheck).join('<br>') : '',
    ]);
}

export function writeDocs(outcomes, { command, machine }) {
  const rows = [
    ['Case', 'Library', ...Object.values(COLUMNS), 'Notes', 'Target'],
    ['---', '---', ...Object.keys(COLUMNS).map(() => '---:'), '---', '---'],
    ...outcomes.flatMap(createCaseRows),
  ];
  const section = [
    START,
    `Measured with \`${command}\` on ${machine}.`,
    '![Ratio of leasehold to the best peer in each case](performance.svg)',
    'Rate and CPU count cycles (an acquire and its release), or renewals where locks are only held; p50 and p99 are the wait for a grant. ' +
      'Peers behind the best are left out. "Smallest share" is the fewest grants of any process over an even share. ' +
      '"Bound" means that the bare loop misses the ratio too, and leasehold is within 20% of it.',
    rows
      .map((row) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
      .join('\n'),
    END,
  ].join('\n\n');

  const docsDirectory = join(ROOT, 'docs');
  const page = join(docsDirectory, 'performance.md');
  const text = existsSync(page) ? readFileSync(page, 'utf8') : '# Performance\n';
  const sectionPattern = new RegExp(`${START}.*${END}`, 's');
  mkdirSync(docsDirectory, { recursive: true });
  writeFileSync(
    page,
    sectionPattern.test(text)
      ? text.replace(sectionPattern, () => section)
      : `${text}\n${section}\n`,
  );
  writeFileSync(join(docsDirectory, 'performance.svg'), renderChart(outcomes));
}
