// A client on the JavaScript SDK, whose version is the argument. It knows nothing of the gateway.
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { credentials } from '@grpc/grpc-js';

const legacy = process.argv[2] === '0.3';
const name = legacy ? '@a2a-js/sdk-0.3' : '@a2a-js/sdk';
const sdk = await import(name);
const clients = await import(`${name}/client`);
const { GrpcTransportFactory } = await import(`${name}/client/grpc`);
const compatible = { legacyCompat: { enabled: true } };
const resolver = new clients.DefaultAgentCardResolver(compatible);

const current = {
  part: ({ file, name, type, ...rest }) => (file ? { raw: file, filename: name, mediaType: type } : rest),
  request: (message, blocking) =>
    sdk.SendMessageRequest.fromJSON({
      message: { ...message, role: 'ROLE_USER' },
      configuration: { returnImmediately: !blocking },
    }),
  dump: (type, value) => sdk[type].toJSON(value),
  extensionHeader: 'A2A-Extensions',
};
const old = {
  part: ({ text, data, file, name, type }) => {
    if (file) return { kind: 'file', file: { bytes: file, name, mimeType: type } };
    return data ? { kind: 'data', data } : { kind: 'text', text };
  },
  request: (message, blocking) => ({
    message: { ...message, kind: 'message', role: 'user' },
    configuration: { blocking },
  }),
  dump: (_, value) => value,
  extensionHeader: 'X-A2A-Extensions',
};
const { part, request, dump, extensionHeader } = legacy ? old : current;

function connect(card, binding, tls) {
  const grpcChannelCredentials = tls ? credentials.createSsl() : credentials.createInsecure();
  const Transport = {
    JSONRPC: clients.JsonRpcTransportFactory,
    'HTTP+JSON': clients.RestTransportFactory,
    GRPC: GrpcTransportFactory,
  }[binding];
  const transports = [new Transport({ ...compatible, grpcChannelCredentials })];
  return new clients.ClientFactory({ transports, cardResolver: resolver }).createFromAgentCard(card);
}

const cards = new Map();

async function* perform({ operation, url, binding, tls, card, keys, extension, ...given }) {
  if (!card && (operation === 'card' || !cards.has(url))) cards.set(url, await resolver.resolve(url));
  card ??= cards.get(url);
  const client = await connect(card, binding, tls);
  const { task, context, parts, blocking = true } = given;
  const message = { messageId: randomUUID(), parts: parts?.map(part), taskId: task, contextId: context };
  const options = extension && { serviceParameters: { [extensionHeader]: extension } };
  const about = { id: task, tenant: '' };
  switch (operation) {
    case 'send': {
      const result = await client.sendMessage(request(message, blocking), options);
      return yield dump(result.status ? 'Task' : 'Message', result);
    }
    case 'stream':
      for await (const event of client.sendMessageStream(request(message, true), options)) {
        yield dump('StreamResponse', event);
      }
      return;
    case 'subscribe':
      for await (const event of client.resubscribeTask(about)) yield dump('StreamResponse', event);
      return;
    case 'get':
      return yield dump('Task', await client.getTask({ ...about, historyLength: 5 }));
    case 'list': {
      const query = sdk.ListTasksRequest.fromJSON({ contextId: context, pageSize: 10, includeArtifacts: true });
      return yield dump('ListTasksResponse', await client.listTasks(query));
    }
    case 'cancel':
      return yield dump('Task', await client.cancelTask(about));
    case 'extended_card':
      card = await client.getAgentCard();
    // falls through
    case 'card':
      if (keys) await sdk.verifyAgentCardSignature(async (kid) => keys.keys.find((key) => key.kid === kid))(card);
      return yield card;
  }
}

const say = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);
console.debug = console.error; // the SDK's own remarks must stay off standard output

createInterface({ input: process.stdin })
  .on('close', () => process.exit())
  .on('line', async (line) => {
    const { number, call } = JSON.parse(line);
    try {
      for await (const event of perform(call)) say({ number, event });
      say({ number });
    } catch (error) {
      say({ number, error: `${error.name}: ${error.message}` });
    }
  });
