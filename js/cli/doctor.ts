// `leasehold doctor`: runs the checks on every primary.
import type { ClientOptions } from '../types.js';
import type { ConnectionConfig, Invocation } from './arguments.js';
import { CHECKS, type CheckContext, type CheckResult } from './checks.js';
import { Deployment, ignoreUnsupported, type Primary } from './deployment.js';
import { describeError } from './errors.js';
import { ExitCode } from './exit-code.js';
import type { Output } from './output.js';

interface ServerReport {
  server: string;
  checks: ({ check: string } & CheckResult)[];
}

export async function runDoctor(
  _: Invocation,
  config: ConnectionConfig,
  output: Output,
): Promise<ExitCode> {
  const deployments = Deployment.createAll(config);
  const servers: ServerReport[] = [];
  for (const deployment of deployments) {
    try {
      for (const primary of await deployment.listPrimaries()) {
        servers.push(await checkPrimary(deployment, primary, config.options));
      }
    } catch (error) {
      if (deployments.length === 1) throw error;
      servers.push({
        server: deployment.label,
        checks: [{ check: 'round trip', ...createFailure(error) }],
      });
    } finally {
      await deployment.close();
    }
  }
  const countStatus = (status: CheckResult['status']) =>
    servers.flatMap(({ checks }) => checks).filter((result) => result.status === status).length;
  const ok = countStatus('fail') === 0;
  const rows = servers.flatMap(({ server, checks }) => [
    [server],
    ...checks.flatMap(({ check, status, detail, remedy }) => [
      [`  ${status}`, check, detail],
      ...(remedy ? [['', '', `-> ${remedy}`]] : []),
    ]),
  ]);
  output.printResult({ ok, servers }, [
    ...rows,
    [`faults: ${countStatus('fail')}, warnings: ${countStatus('warn')}`],
  ]);
  return ok ? ExitCode.Ok : ExitCode.Negative;
}

async function checkPrimary(
  deployment: Deployment,
  primary: Primary,
  options: ClientOptions,
): Promise<ServerReport> {
  const checks: ServerReport['checks'] = [];
  let context: CheckContext;
  try {
    const info = (await ignoreUnsupported(primary.call<string>('INFO'))) ?? '';
    const prefix = options.prefix ?? '';
    const probeName = createProbeName(primary, prefix);
    context = {
      target: deployment.target,
      options,
      primary,
      summary: deployment.compute((core) => core.summarizeInfo(info)),
      probeName,
      probeChannel: deployment.compute((core) => core.getReleaseChannel(prefix + probeName)),
    };
  } catch (error) {
    return { server: primary.label, checks: [{ check: 'round trip', ...createFailure(error) }] };
  }
  for (const [check, runCheck] of Object.entries(CHECKS)) {
    checks.push({ check, ...(await runCheck(context).catch(createFailure)) });
  }
  return { server: primary.label, checks };
}

/** A unique name in a slot of `primary`, unless a hash tag in `prefix` selects another slot. */
function createProbeName(primary: Primary, prefix: string): string {
  const formatName = (tag: number) => `leasehold-doctor:{${tag}}:${process.pid}:${Date.now()}`;
  for (let tag = 0; tag < 1000; tag++)
    if (primary.ownsKey(prefix + formatName(tag))) return formatName(tag);
  return formatName(0);
}

function createFailure(error: unknown): CheckResult {
  const { problem, remedy = "check the URL, the network and the server's log" } = describeError(
    error as Error,
  );
  return { status: 'fail', detail: problem, remedy };
}
