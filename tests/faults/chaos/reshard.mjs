// Moves every slot of a cluster to another primary, key by key.
import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrently } from '../../support/server-group.mjs';

const SLOT_COUNT = 16_384;
const SLOTS_PER_MOVE = 1_024;
/** A pause between keys, so that clients observe a partly migrated slot. */
const KEY_PAUSE_MS = 30;

/** Resolves with the numbers of slots and keys moved. */
export async function reshardCluster(cluster) {
  const primaries = await cluster.getPrimaries();
  const ranges = await primaries[0].call('CLUSTER', 'SLOTS');
  const moves = ranges.flatMap(([first, last, [, , id]]) => {
    const index = primaries.findIndex((primary) => primary.id === id);
    const [from, to] = [index, index + 1].map((i) => primaries[i % primaries.length]);
    return splitSlotRange(first, last).map((slots, chunkIndex) => ({
      from,
      to,
      slots,
      chunkIndex,
    }));
  });
  // Interleave the primaries, so that none is ever left without slots.
  moves.sort((a, b) => a.chunkIndex - b.chunkIndex);
  const moved = { slots: 0, keys: 0 };
  for (const move of moves) {
    moved.keys += await migrateSlots(move, primaries);
    if ((await cluster.getPrimary(move.slots[0])) === move.to) moved.slots += move.slots.length;
  }
  if (moved.slots !== SLOT_COUNT)
    throw new Error(`Only ${moved.slots} of ${SLOT_COUNT} slots moved`);
  return moved;
}

function splitSlotRange(first, last) {
  const chunks = [];
  for (let start = first; start <= last; start += SLOTS_PER_MOVE) {
    const length = Math.min(SLOTS_PER_MOVE, last + 1 - start);
    chunks.push(Array.from({ length }, (_, offset) => start + offset));
  }
  return chunks;
}

async function migrateSlots({ from, to, slots }, primaries) {
  async function callForSlots(server, command, ...rest) {
    const connection = await server.connect();
    const call = (slot) => connection.call('CLUSTER', command, slot, ...rest);
    return mapConcurrently(slots, call).finally(connection.close);
  }
  await callForSlots(to, 'SETSLOT', 'IMPORTING', from.id);
  await callForSlots(from, 'SETSLOT', 'MIGRATING', to.id);
  let moved = 0;
  for (;;) {
    const keys = (await callForSlots(from, 'GETKEYSINSLOT', 100)).flat();
    if (keys.length === 0) break;
    for (const key of keys) {
      const reply = await from.call('MIGRATE', to.host, to.port, '', 0, 10_000, 'KEYS', key);
      if (reply === 'OK') moved++;
      await sleep(KEY_PAUSE_MS);
    }
  }
  for (const server of new Set([to, from, ...primaries])) {
    await callForSlots(server, 'SETSLOT', 'NODE', to.id);
  }
  return moved;
}
