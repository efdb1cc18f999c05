// Runs browser.rs in Chromium, against a server behind a WebSocket bridge.
import { WASM_CARGO_ARGS } from '../../../tools/build/wasm.mjs';
import { ensureTools, findExecutable, runCommand } from '../../../tools/toolchain/index.mjs';
import { startRedis } from '../../support/redis.mjs';
import { startBridge } from './bridge.mjs';

const env = await ensureTools('wasm', 'chromium');
const redis = await startRedis();
const bridge = await startBridge(redis);
try {
  await runCommand('cargo', ['test', ...WASM_CARGO_ARGS, '--test', 'browser'], {
    env: {
      ...env,
      CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER: 'wasm-bindgen-test-runner',
      CHROMEDRIVER: findExecutable('chromedriver', env),
      LEASEHOLD_BRIDGE_PORT: new URL(bridge.url).port,
      WASM_BINDGEN_TEST_TIMEOUT: '180',
    },
  });
} finally {
  await Promise.all([bridge.stop(), redis.stop()]);
}
