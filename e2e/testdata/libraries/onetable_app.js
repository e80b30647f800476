// A wiki. It has unique fields, one of them within a scope and one a number, dates and padded numbers in
// keys, a constant partition, and the schema saved in the table.
const assert = require("node:assert/strict");
const { Table } = require("dynamodb-onetable");
const { client } = require("./client.js");

const text = { type: String, required: true };
const table = new Table({
  client, name: "wiki", partial: true,
  schema: {
    format: "onetable:1.1.0", version: "0.0.1", queries: {},
    indexes: { primary: { hash: "pk", sort: "sk" }, gs1: { hash: "gs1pk", sort: "gs1sk", project: "all" } },
    params: { timestamps: true },
    models: {
      Space: {
        pk: { type: String, value: "space#${id}" }, sk: { type: String, value: "space#" },
        gs1pk: { type: String, value: "spaces" }, gs1sk: { type: String, value: "${_type}:${title}" },
        id: { type: String, generate: "ulid" }, title: { ...text, unique: true },
      },
      Member: {
        pk: { type: String, value: "space#${spaceId}" }, sk: { type: String, value: "member#${login}" },
        gs1pk: { type: String, value: "member#" }, gs1sk: { type: String, value: "badge${badge:5:0}" },
        spaceId: text, login: text, role: { type: String, default: "member" },
        email: { ...text, unique: true }, nick: { ...text, unique: true, scope: "${spaceId}" }, badge: { type: Number, unique: true },
      },
      Edit: {
        pk: { type: String, value: "page#${page}" }, sk: { type: String, value: "edit#${at}#${id}" },
        gs1pk: { type: String, value: "author#${author}" }, gs1sk: { type: String, value: "v${revision:4:0}" },
        page: text, id: text, at: { type: Date, required: true }, author: text, revision: { type: Number, required: true }, lines: { type: Array },
      },
    },
  },
});
const [Space, Member, Edit] = ["Space", "Member", "Edit"].map((name) => table.getModel(name));

exports.seed = async () => {
  await table.createTable();
  await table.saveSchema();
  for (const spaceId of ["Art", "Bio"]) {
    await Space.create({ id: spaceId, title: `All of ${spaceId}` });
    for (const [i, login] of ["ann", "bob"].entries()) {
      await Member.create({ spaceId, login, email: `${login}@${spaceId}.example`, nick: `Nick-${i}`, ...(i && { badge: spaceId.charCodeAt(0) }) });
      await Edit.create({ page: spaceId, id: `e${9 - i}`, at: new Date(Date.UTC(2031, i, 5)), author: login, revision: 8 + i + spaceId.charCodeAt(0), lines: ["x"] });
    }
  }
};

exports.check = async () => {
  const { created, updated, ...member } = await Member.get({ spaceId: "Art", login: "gus" });
  assert.deepEqual(member, { spaceId: "Art", login: "gus", role: "guest", email: "gus@go.example", nick: "Gus", badge: 7 });
  assert(Math.abs(created - Date.now()) < 36e5 && updated >= created);
  assert.deepEqual((await Member.find({}, { index: "gs1" })).map((m) => m.badge), [7, 65]);
  assert.deepEqual((await Space.find({}, { index: "gs1" })).map((s) => s.id), ["Go", "Art", "Bio"]);
  assert.deepEqual((await Edit.find({ page: "Art" })).map((e) => e.id), ["e9", "g1", "e8"]);
  assert.deepEqual((await Edit.find({ author: "gus" }, { index: "gs1" })).map((e) => e.at.toISOString()), ["2031-01-20T00:00:00.000Z"]);

  let n = 0;
  const create = (fields) => Member.create({ spaceId: "Art", login: `x${++n}`, email: `x${n}@example`, nick: `x${n}`, ...fields });
  for (const taken of [{ email: "gus@go.example" }, { nick: "Gus" }, { badge: 7 }, { email: "ann@new.example" }]) {
    await assert.rejects(create(taken), { code: "UniqueError" });
  }
  await assert.rejects(Space.create({ title: "About Go" }), { code: "UniqueError" });
  for (const free of [{ spaceId: "Bio", nick: "Gus" }, { email: "ann@Art.example" }, { email: "bob@Bio.example" }, { badge: 66 }]) {
    await create(free);
  }
  await Member.remove({ spaceId: "Art", login: "gus" });
  await create({ email: "gus@go.example", nick: "Gus", badge: 7 });
};
