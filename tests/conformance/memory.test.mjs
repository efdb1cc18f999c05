import { describe, test } from 'node:test';
import { connect } from 'leasehold';
import { getCases } from './suite.mjs';

const target = 'memory:';

describe('conformance on memory:', { concurrency: true }, () => {
  for (const { name, run } of getCases(target)) test(name, () => run({ connect, target }));
});
