import { createConnect } from '../../api/client.js';
import { workerdRuntime } from './runtime.js';

export { LeaseholdError } from '../../types.js';
export const connect = createConnect(workerdRuntime);
