// Fails the type check if the public types differ from those that are generated from Rust.
import type * as bindings from '#bindings';
import type { ErrorCode, LeaseholdEvent, Stats } from '../types.js';

type IsEqual<A, B> = [A, B] extends [B, A] ? true : false;
type Assert<Condition extends true> = Condition;

/** The driver converts an event's `error`, so only the presence of that field is compared. */
type EraseError<Event> = { [Key in keyof Event]: Key extends 'error' ? unknown : Event[Key] };

export type BindingChecks = [
  Assert<IsEqual<ErrorCode, bindings.Code>>,
  Assert<IsEqual<EraseError<LeaseholdEvent>, EraseError<bindings.Event>>>,
  Assert<IsEqual<Stats, bindings.Stats>>,
];
