// A Sparkplug B edge node, Plant/Edge, with the device PLC. Each line of input is a command, as JSON.
const readline = require("readline");
const client = require("sparkplug-client").newClient({
  serverUrl: `mqtt://127.0.0.1:${process.argv[2]}`,
  username: "edge",
  password: "edge",
  groupId: "Plant",
  edgeNode: "Edge",
  clientId: "edge",
});
const say = (event) => console.log(event);
const stamped = (metrics) => ({ timestamp: Date.now(), metrics });
let births = { node: [], device: [] };

function beBorn() {
  const rebirth = { name: "Node Control/Rebirth", type: "Boolean", value: false };
  client.publishNodeBirth(stamped([rebirth, ...births.node]));
  client.publishDeviceBirth("PLC", stamped([...births.device]));
  say("born");
}

const commands = {
  births: (given) => ((births = given), beBorn()),
  skip: (count) => (client.seq += count),
  node: (metrics) => client.publishNodeData(stamped(metrics), { compress: true, algorithm: "GZIP" }),
  device: (metrics) => client.publishDeviceData("PLC", stamped(metrics)),
  unplug: () => client.publishDeviceDeath("PLC", stamped([])),
};
client.on("birth", () => say("connected"));
client.on("ncmd", ({ metrics }) => {
  say("asked");
  if (metrics.some(({ name, value }) => name === "Node Control/Rebirth" && value === true)) beBorn();
});
readline
  .createInterface({ input: process.stdin })
  .on("line", (line) => Object.entries(JSON.parse(line)).forEach(([name, given]) => commands[name](given)))
  .on("close", () => process.exit());
