import { join } from 'node:path';
import { createProject } from '../packaging/project.mjs';

/** Outside the checkout, where `leasehold` is the packed tarball. */
export const project = await createProject({
  copies: ['tests/conformance', 'tests/integration/runtimes/fixtures', 'examples'],
});

export const getFixturePath = (name) => join(project, 'tests/integration/runtimes/fixtures', name);
