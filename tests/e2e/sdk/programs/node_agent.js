// The scripted agent (see agents.py) on the JavaScript SDK. It prints its address.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import express from 'express';

const { pem: pemPath, tenant = '' } = JSON.parse(process.argv[3]);
const legacy = process.argv[2] === '0.3';
const name = legacy ? '@a2a-js/sdk-0.3' : '@a2a-js/sdk';
const sdk = await import(name);
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = await import(`${name}/server`);
const { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } = await import(`${name}/server/express`);
const { A2AService, grpcService } = await import(`${name}/server/grpc`);
console.log = console.debug = console.error; // the SDK's own remarks must stay off standard output

const current = {
  plain: (part) => {
    const { raw, filename, mediaType, ...rest } = sdk.Part.toJSON(part);
    return raw ? { file: raw, name: filename, type: mediaType } : rest;
  },
  message: (text, ids) =>
    sdk.Message.fromJSON({ ...ids, messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }] }),
  state: (state) => sdk.taskStateFromJSON(`TASK_STATE_${state.toUpperCase().replace('-', '_')}`),
  event: (kind, data) => AgentEvent[kind](data),
  interfaces: (urls) => ({
    capabilities: { streaming: true, extendedAgentCard: true },
    supportedInterfaces: (tenant ? ['1.0'] : ['1.0', '0.3']).flatMap((protocolVersion) =>
      urls.map(([protocolBinding, url]) => ({ url, protocolBinding, protocolVersion, tenant })),
    ),
  }),
};
const old = {
  plain: ({ text, data, file }) =>
    file ? { file: file.bytes, name: file.name, type: file.mimeType } : { text, data },
  message: (text, ids) => ({
    ...ids,
    kind: 'message',
    messageId: randomUUID(),
    role: 'agent',
    parts: [{ kind: 'text', text }],
  }),
  state: (state) => state,
  event: (kind, data) => ({ ...data, kind: kind.replace('Update', '-update') }),
  interfaces: (urls) => ({
    capabilities: { streaming: true },
    supportsAuthenticatedExtendedCard: true,
    protocolVersion: '0.3.0',
    url: urls[0][1],
    additionalInterfaces: urls.map(([transport, url]) => ({ transport, url })),
  }),
};
const { plain, message, state, event, interfaces } = legacy ? old : current;

const heard = [];
const waiting = new Map();
const executor = {
  async execute({ userMessage, taskId, contextId, task, context }, bus) {
    const { parts } = userMessage;
    const extensions = [...(context?.requestedExtensions ?? [])];
    heard.push({ parts: parts.map(plain), tenant: context?.tenant ?? '', extensions });
    const cue = plain(parts[0]).text;
    const ids = { taskId, contextId };
    const publish = (kind, data) => bus.publish(event(kind, data));
    const report = (name, said) =>
      publish('statusUpdate', { ...ids, status: { state: state(name), message: said }, final: name !== 'working' });
    if (cue === 'greet') {
      publish('message', message('hello', { contextId }));
      return bus.finished();
    }
    const status = { state: state('submitted') };
    publish('task', task ?? { id: taskId, contextId, status, history: [userMessage], artifacts: [] });
    report('working');
    if (cue === 'ask') {
      report('input-required', message('which?', ids));
    } else if (cue === 'wait' || cue === 'pulse') {
      const pulse = cue === 'pulse' && setInterval(report, 20, 'working');
      await new Promise((resolve) => waiting.set(taskId, resolve));
      clearInterval(pulse);
      report('canceled');
    } else {
      parts.forEach((part, number) => {
        const artifact = { artifactId: 'echo', name: '', description: '', parts: [part], extensions: [] };
        publish('artifactUpdate', { ...ids, artifact, append: number > 0, lastChunk: number === parts.length - 1 });
      });
      report('completed');
    }
    bus.finished();
  },
  cancelTask: async (taskId) => waiting.get(taskId)(),
};

const pem = pemPath && readFileSync(pemPath);
const app = express();
const web = pem ? https.createServer({ key: pem, cert: pem }, app) : http.createServer(app);
await once(web.listen(0, '127.0.0.1'), 'listening');
const rpc = new Server();
const rpcPort = await promisify(rpc.bindAsync.bind(rpc))(
  '127.0.0.1:0',
  pem ? ServerCredentials.createSsl(null, [{ private_key: pem, cert_chain: pem }]) : ServerCredentials.createInsecure(),
);
const [scheme, host] = pem ? ['https', 'localhost'] : ['http', '127.0.0.1'];
const url = `${scheme}://${host}:${web.address().port}`;

function card(...skills) {
  const json = {
    name: 'Test agent',
    description: 'Does as its test says.',
    version: '1.0.0',
    ...interfaces([['JSONRPC', `${url}/rpc`], ['HTTP+JSON', `${url}/rest`], ['GRPC', `${host}:${rpcPort}`]]),
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: skills.map((id) => ({ id, name: id, description: id, tags: ['test'] })),
  };
  json.capabilities.extensions = [{ uri: 'https://example.org/extensions/test/v1' }];
  return legacy ? json : sdk.AgentCard.fromJSON(json);
}

const unused = [undefined, undefined, undefined]; // event buses, and push notifications' store and sender
const extended = async () => card('echo', 'members-only');
const requestHandler = new DefaultRequestHandler(card('echo'), new InMemoryTaskStore(), executor, ...unused, extended);
const legacyCompat = { enabled: !tenant };
const options = { requestHandler, userBuilder: UserBuilder.noAuthentication, legacyCompat };
app.use(`/${sdk.AGENT_CARD_PATH}`, agentCardHandler({ agentCardProvider: requestHandler, legacyCompat }));
app.get('/heard', (_, response) => response.json(heard));
app.use('/rpc', jsonRpcHandler(options));
app.use('/rest', restHandler(options));
rpc.addService(A2AService, grpcService(options));
if (!legacy) {
  const compat = await import(`${name}/compat/v0_3/server/grpc`);
  rpc.addService(compat.LegacyA2AService, compat.legacyGrpcService(options));
}
console.info(JSON.stringify({ url }));
