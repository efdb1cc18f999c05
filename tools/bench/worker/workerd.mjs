// A library's Worker. The bundler resolves 'bench:adapter' to the library's adapter.
import * as adapter from 'bench:adapter';
import { REQUEST_WORKLOADS } from './requests.mjs';
import { createSession, handleCall } from './session.mjs';

const host = { load: () => adapter };

// Only a Durable Object keeps its sockets from one step to the next.
export class SessionObject {
  session = createSession(host);

  async fetch(request) {
    return new Response(await handleCall(this.session, await request.json()));
  }
}

// A cold start keeps nothing between steps, so it runs in plain requests.
const plainSession = createSession(host);

let serveRequest;

export default {
  async fetch(request, env) {
    if (request.method === 'GET') return new Response(await serveRequest(request.url));
    const workload = new URL(request.url).pathname.slice(1);
    if (workload in REQUEST_WORKLOADS) {
      const { step, argument: spec } = await request.json();
      if (step === 'open')
        serveRequest = REQUEST_WORKLOADS[workload](spec, await adapter.createRequestHandler(spec));
      return Response.json({});
    }
    if (workload !== 'cold')
      return env.sessions.get(env.sessions.idFromName('singleton')).fetch(request);
    const call = await request.json();
    const reply = await handleCall(plainSession, call);
    if (call.step === 'measure') await plainSession.close();
    return new Response(reply);
  },
};
