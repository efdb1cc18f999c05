/** A callback that does nothing, as for a rejection that needs no handling. */
export function noop(): void {}
