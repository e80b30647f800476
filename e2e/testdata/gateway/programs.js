// Usage: node programs.js. Three programs on their libraries, which know nothing of Keyshift. RELEASE says which
// tables and keys they use. Each prints a line when it has done a round, and its totals when stdin ends.
const assert = require("node:assert/strict");
const { DynamoDBClient } = require("@aws-sdk/client-dynamodb");
const { DynamoDBDocumentClient } = require("@aws-sdk/lib-dynamodb");

const release = process.env.RELEASE;
const tableName = (name) => process.env.PREFIX + name + release;
const [first, second] = release === "1" ? ["org", "id"] : ["id", "org"];
const documents = DynamoDBDocumentClient.from(new DynamoDBClient({}));
const org = "Acme";

function electrodb() {
  const { Entity, Service } = require("electrodb");
  const text = { type: "string", required: true };
  const ticket = new Entity({
    model: { service: "desk", entity: "ticket", version: "1" },
    attributes: { org: text, id: text, owner: text, hits: { type: "number" } },
    indexes: {
      record: { pk: { field: "pk", composite: [first] }, sk: { field: "sk", composite: [second] } },
      byOwner: { index: "owner", pk: { field: "gsi1pk", composite: ["owner"] }, sk: { field: "gsi1sk", composite: ["id"] } },
    },
  });
  const desk = new Service({ ticket }, { client: documents, table: process.env.PREFIX + "desk" });
  return {
    create: (item) => ticket.create(item).go(),
    hand: (key, owner) => ticket.patch(key).set({ owner }).go(),
    count: async (key) => (await ticket.patch(key).add({ hits: 1 }).go({ response: "all_new" })).data.hits,
    swap: async (key, item) => assert(!(await desk.transaction.write((e) => [e.ticket.delete(key).commit(), e.ticket.create(item).commit()]).go()).canceled),
    list: async (owner) => (await ticket.query.byOwner({ owner }).go({ limit: 3, pages: "all" })).data,
  };
}

function toolbox() {
  const t = require("dynamodb-toolbox");
  const { execute } = require("dynamodb-toolbox/entity/actions/transactWrite");
  const key = (name) => ({ name, type: "string" });
  const table = new t.Table({
    documentClient: documents, name: tableName("garage"), partitionKey: key("pk"), sortKey: key("sk"),
    indexes: { owner: { type: "global", partitionKey: key("owner") } },
  });
  const car = new t.Entity({
    table, name: "Car",
    schema: t.item({ org: t.string().key(), id: t.string().key(), owner: t.string(), hits: t.number().optional() }),
    computeKey: (item) => ({ pk: `CAR#${item[first]}`, sk: item[second] }),
  });
  const absent = { condition: { attr: "id", exists: false } };
  return {
    create: (item) => car.build(t.PutItemCommand).item(item).options(absent).send(),
    hand: (key, owner) => car.build(t.UpdateItemCommand).item({ ...key, owner }).send(),
    count: async (key) => (await car.build(t.UpdateItemCommand).item({ ...key, hits: t.$add(1) }).options({ returnValues: "ALL_NEW" }).send()).Attributes.hits,
    swap: (key, item) => execute(car.build(t.DeleteTransaction).key(key), car.build(t.PutTransaction).item(item).options(absent)),
    list: async (owner) => (await table.build(t.QueryCommand).entities(car).query({ index: "owner", partition: owner }).options({ limit: 3, maxPages: Infinity }).send()).Items,
  };
}

function dynamoose() {
  const d = require("dynamoose");
  const stay = d.model("Stay", new d.Schema({
    [first]: { type: String, hashKey: true },
    [second]: { type: String, rangeKey: true },
    owner: { type: String, index: { name: "owner" } },
    hits: Number,
  }, { timestamps: true }));
  new d.Table(tableName("kennel"), [stay], { create: false, waitForActive: false });
  return {
    create: (item) => stay.create(item),
    hand: (key, owner) => stay.update(key, { owner }),
    count: async (key) => (await stay.update(key, { $ADD: { hits: 1 } })).hits,
    swap: (key, item) => d.transaction([stay.transaction.delete(key), stay.transaction.create(item)]),
    list: (owner) => stay.query("owner").eq(owner).using("owner").all().exec(),
  };
}

let running = true;
process.stdin.on("end", () => { running = false; }).resume();

// Both releases add to one counter. Each has records of its own, and checks that it sees exactly those, once each.
async function work(name, db) {
  const owner = `Release-${release}`, mine = [];
  let rounds = 0, last = 0;
  if (release === "1") await db.create({ org, id: "Counter", owner: "Nobody" });
  while (running) {
    const id = `R${release}-${rounds}`;
    if (mine.length < 4 || rounds % 2) {
      await db.create({ org, id, owner: "Nobody" });
      await db.hand({ org, id }, owner);
    } else {
      await db.swap({ org, id: mine.shift() }, { org, id, owner });
    }
    mine.push(id);
    const hits = await db.count({ org, id: "Counter" });
    assert(hits > last, `${name}: the counter went from ${last} to ${hits}`);
    last = hits;
    assert.deepEqual([...(await db.list(owner))].map((item) => item.id).sort(), [...mine].sort(), name);
    console.log(JSON.stringify({ table: name, rounds: ++rounds, records: mine.length }));
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}

Promise.all([work("desk", electrodb()), work("garage", toolbox()), work("kennel", dynamoose())]).catch((error) => {
  console.error(error);
  process.exit(1);
});
