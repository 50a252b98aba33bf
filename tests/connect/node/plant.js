// An OPC UA server for the connector's tests, on loopback: node plant.js PORT FOLDER [TAGS]
// It takes commands as JSON lines, {"set": {"a": 3}} or {"bad": "a"}, and prints each write that it gets.
const ua = require("node-opcua");
const readline = require("node:readline");

const [port, folder, many = 0] = process.argv.slice(2);
const { DataType, StatusCodes } = ua;
const say = (message) => console.log(JSON.stringify({ ...message, at: Date.now() / 1000 }));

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

  for (let i = 0; i < many; i++) nodes[`t${i}`] = add(`t${i}`, "Double");
  const stir = () => Array.from({ length: many }, (_, i) => set(`t${i}`, 20 + Math.random()));
  stir();
  setInterval(stir, 1000);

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
    });
  await server.start();
  say({ certificate: server.certificateFile });
}

main();
