// An SVG chart with one bar per ratio to a peer, on a logarithmic scale with its origin at 1.
import { METRICS } from './statistics.mjs';

const WIDTH = 900;
const ROW_HEIGHT = 18;
const TOP = 56;
const [LEFT, RIGHT] = [290, 680];
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32];
const STATUS_COLORS = { 'aim met': '#1a7f37', met: '#6fbf73', bound: '#8c959f', missed: '#cf222e' };

function scaleRatio(ratio) {
  const [low, high] = [TICKS[0], TICKS.at(-1)];
  const clamped = Math.min(Math.max(ratio, low), high);
  return Math.round(LEFT + ((RIGHT - LEFT) * Math.log(clamped / low)) / Math.log(high / low));
}

const renderText = (left, top, content, attributes = '') =>
  `<text x="${left}" y="${top}" ${attributes}>${content}</text>`;
const renderRect = (left, top, width, height, fill) =>
  `<rect x="${left}" y="${top}" width="${width}" height="${height}" fill="${fill}"/>`;

function renderBar({ label, ratio, peer, target, status }, index) {
  const top = TOP + index * ROW_HEIGHT;
  const name = renderText(LEFT - 12, top + 12, label, 'text-anchor="end"');
  if (!peer)
    return (
      name + renderText(RIGHT + 12, top + 12, 'leasehold failed', `fill="${STATUS_COLORS.missed}"`)
    );
  return [
    name,
    renderRect(
      Math.min(scaleRatio(1), scaleRatio(ratio)),
      top + 3,
      Math.abs(scaleRatio(ratio) - scaleRatio(1)) || 1,
      ROW_HEIGHT - 6,
      STATUS_COLORS[status],
    ),
    renderRect(scaleRatio(target.required) - 1, top + 1, 2, ROW_HEIGHT - 2, '#000'),
    renderText(RIGHT + 12, top + 12, `${ratio.toFixed(2)}× ${peer}`),
  ].join('');
}

export function renderChart(outcomes) {
  const bars = outcomes.flatMap(({ benchCase: { id }, results, checks }) => {
    if (results.some(({ name, error }) => name === 'leasehold' && error)) return { label: id };
    return checks
      .filter(({ peer }) => peer)
      .map((status) => ({ ...status, label: `${id}, ${METRICS[status.target.metric].label}` }));
  });
  const height = TOP + bars.length * ROW_HEIGHT + 12;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12">`,
    '<title>Ratio of leasehold to the best peer</title>',
    renderRect(0, 0, WIDTH, height, '#fff'),
    renderText(12, 20, 'Times better than the best peer; the black mark is the requirement'),
    ...Object.entries(STATUS_COLORS).map(
      ([status, color], index) =>
        renderRect(560 + index * 80, 10, 12, 12, color) + renderText(576 + index * 80, 20, status),
    ),
    ...TICKS.map(
      (tick) =>
        renderText(scaleRatio(tick), TOP - 8, `${tick}×`, 'text-anchor="middle"') +
        renderRect(scaleRatio(tick), TOP, 1, bars.length * ROW_HEIGHT, '#d0d7de'),
    ),
    ...bars.map(renderBar),
    '</svg>\n',
  ].join('\n');
}
