// An OPC UA server for the connector's tests, on loopback: node plant.js PORT FOLDER [TAGS]
// It takes commands as JSON lines, {"set": {"a": 3}} or {"bad": "a"}, and prints each write that it gets.
// FOLDER/units.json may list further namespaces, as {"urn:unit": 3}: each has the same nodes, and `a` has that value.
// {"faults": {...}} sets how it misbehaves; see `misbehave`.
const ua = require("node-opcua");
const fs = require("node:fs");
const readline = require("node:readline");

const [port, folder, many = 0] = process.argv.slice(2);
const { DataType, StatusCodes } = ua;
const say = (message) => console.log(JSON.stringify({ ...message, at: Date.now() / 1000 }));

const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// Returns a function that sets the faults, each of which is optional.
function misbehave(server) {
  let faults = {};
  const { engine } = server;
  const limits = engine.serverCapabilities.operationLimits;
  const usualLimits = { ...limits };
  const [read, write, historyRead] = [engine.read, engine.write, engine.historyRead].map((f) => f.bind(engine));
  const isSlow = (item) => item.attributeId === ua.AttributeIds.Value && faults.slow?.includes(item.nodeId.value);

  // The device of the `slow` nodes answers after `seconds`, with `status` if that is given.
  engine.read = async (context, request) => {
    const { seconds, status } = faults;
    const slow = request.nodesToRead.map(isSlow);
    if (slow.some(Boolean)) await sleep(seconds);
    const values = await read(context, request);
    return values.map((value, i) => (slow[i] && status ? new ua.DataValue({ statusCode: StatusCodes[status] }) : value));
  };
  engine.write = async (context, items) => {
    if (items.some(isSlow)) await sleep(faults.seconds);
    return write(context, items);
  };
  engine.historyRead = async (context, request) => {
    const refusal = (name) => [new ua.HistoryReadResult({ statusCode: StatusCodes[name] })];
    const { startTime, endTime } = request.historyReadDetails;
    while (faults.historyHangs) await sleep(0.05);
    await sleep(faults.historySeconds ?? 0);
    if (faults.stamps && request.timestampsToReturn !== ua.TimestampsToReturn[faults.stamps])
      return refusal("BadTimestampNotSupported");
    if (endTime - startTime > 1000 * (faults.longestSpan ?? Infinity)) return refusal("BadResponseTooLarge");
    if (faults.refusals && faults.refusals[request.nodesToRead[0].nodeId.value]-- > 0) return refusal("BadTooManyOperations");
    return historyRead(context, request);
  };
  server.on("request", (request) => {
    if (!faults.tellRequests) return;
    if (request instanceof ua.CreateSubscriptionRequest) say({ node: "subscription", value: 1 });
    if (request instanceof ua.ReadRequest) say({ node: "maxAge", value: request.maxAge });
  });
  return (wanted) => {
    faults = wanted;
    Object.assign(limits, usualLimits, faults.limits);
  };
}

async function main() {
  const certificates = new ua.OPCUACertificateManager({ rootFolder: `${folder}/pki` });
  const server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: Number(port),
    serverCertificateManager: certificates,
    userCertificateManager: certificates,
    userManager: { isValidUser: (user, password) => user === "op" && password === "s3cret-word" },
    serverCapabilities: { minSupportedSampleRate: 10, maxSessions: 50 },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const add = (name, dataType, more = {}) =>
    space.getOwnNamespace().addVariable({
      organizedBy: space.rootFolder.objects,
      nodeId: `s=${name}`,
      browseName: name,
      dataType,
      ...more,
    });
  const nodes = {};
  const set = (name, value, status = StatusCodes.Good, time = new Date()) =>
    nodes[name].setValueFromSource({ dataType: DataType.Double, value }, status, time);
  for (const name of ["a", "b", "count", "analyser", "unrecorded"]) {
    nodes[name] = add(name, "Double");
    if (name !== "unrecorded") space.installHistoricalDataNode(nodes[name], { maxOnlineValues: 100000 });
  }
  add("locked", "Double", { accessLevel: "CurrentRead", userAccessLevel: "CurrentRead" });

  // `keeps` stores a written status, `drops` takes the value alone, and `refuses` is like some controllers.
  for (const manner of ["keeps", "drops", "refuses"])
    for (const [type, initial] of Object.entries({
      Float: 7,
      Double: 7,
      Int16: 2,
      SByte: 0,
      Boolean: true,
      String: "",
    })) {
      const name = `${manner}.${type}`;
      let held = new ua.Variant({ dataType: type, value: initial });
      const keep = (variant) => {
        held = variant;
        say({ node: name, value: variant.value });
        return StatusCodes.Good;
      };
      const value = manner === "drops" ? { get: () => held, set: keep } : held;
      const node = add(name, type, { value, minimumSamplingInterval: 100 });
      if (manner === "drops") continue;
      const write = node.writeValue.bind(node);
      node.writeValue = (context, data, ...rest) => {
        const done = rest.pop();
        if (manner === "refuses" && (data.statusCode.value || data.sourceTimestamp))
          return done(null, StatusCodes.BadWriteNotSupported);
        write(context, data, ...rest, (error, status) => {
          if (status === StatusCodes.Good) keep(data.value);
          done(error, status);
        });
      };
    }

  const unitsFile = `${folder}/units.json`;
  for (const [uri, a] of Object.entries(fs.existsSync(unitsFile) ? JSON.parse(fs.readFileSync(unitsFile)) : {})) {
    const unit = space.registerNamespace(uri);
    const addToUnit = (name, value) =>
      unit.addVariable({
        organizedBy: space.rootFolder.objects,
        nodeId: `s=${name}`,
        browseName: name,
        dataType: "Double",
        minimumSamplingInterval: 100,
        value,
      });
    const double = (value) => new ua.Variant({ dataType: DataType.Double, value });
    const tag = addToUnit("a");
    space.installHistoricalDataNode(tag, { maxOnlineValues: 100000 });
    setInterval(() => tag.setValueFromSource(double(a)), 50);
    for (const name of ["value", "quality", "heartbeat"])
      addToUnit(name, {
        get: () => double(0),
        set: (variant) => {
          say({ node: `${uri} ${name}`, value: variant.value });
          return StatusCodes.Good;
        },
      });
  }

  for (let i = 0; i < many; i++) nodes[`t${i}`] = add(`t${i}`, "Double");
  const stir = () => Array.from({ length: many }, (_, i) => set(`t${i}`, 20 + Math.random()));
  stir();
  setInterval(stir, 1000);

  const setFaults = misbehave(server);
  let counting = false;
  setInterval(() => counting && set("count", Date.now() / 1000), 50);
  readline
    .createInterface({ input: process.stdin })
    .on("close", process.exit)
    .on("line", (line) => {
      const command = JSON.parse(line);
      const time = command.time ? new Date(command.time * 1000) : new Date();
      for (const [name, value] of Object.entries(command.set ?? {})) set(name, value, StatusCodes.Good, time);
      if (command.bad) set(command.bad, 0, StatusCodes.BadSensorFailure);
      counting = command.count ?? counting;
      if (command.faults) setFaults(command.faults);
      for (const [index, uri] of Object.entries(command.rename ?? {}))
        space.getNamespace(Number(index)).namespaceUri = uri;
    });
  await server.start();
  say({ certificate: server.certificateFile });
}

main();
