import {
  LeaseholdError,
  connect
} from "./node-shared.js";
export {
  LeaseholdError,
  connect
};
