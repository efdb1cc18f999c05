import { createConnect } from '../../api/client.js';
import { nodeRuntime } from './runtime.js';

export { LeaseholdError } from '../../types.js';
export const connect = createConnect(nodeRuntime);
