import { createConnect } from '../../api/client.js';
import { browserRuntime } from './runtime.js';

export { LeaseholdError } from '../../types.js';
export const connect = createConnect(browserRuntime);
