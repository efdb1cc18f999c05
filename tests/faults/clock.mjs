/** Milliseconds on the monotonic clock that all processes of one machine share. */
export const readClock = () => Number(process.hrtime.bigint()) / 1e6;

export const formatSeconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
