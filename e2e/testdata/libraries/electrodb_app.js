// A clinic. It has a collection, a clustered index, an index that keeps letter case, a sparse index,
// renamed and padded attributes, and the unique constraint that ElectroDB's manual describes.
const assert = require("node:assert/strict");
const { Entity, Service } = require("electrodb");
const { documents, createTable } = require("./client.js");

const config = { client: documents, table: "clinic" };
const text = { type: "string", required: true };

const patient = new Entity({
  model: { service: "Clinic", entity: "patient", version: "1" },
  attributes: {
    site: text,
    patientId: { ...text, field: "pid" },
    email: text,
    allergies: { type: "set", items: "string" },
    address: { type: "map", properties: { town: text, floors: { type: "list", items: { type: "number" } } } },
    tier: { type: "number", default: 1 },
    createdAt: { type: "number", readOnly: true, required: true, default: () => Date.now() },
    updatedAt: { type: "number", watch: "*", readOnly: true, required: true, default: () => Date.now(), set: () => Date.now() },
  },
  indexes: {
    record: { collection: "file", pk: { field: "pk", composite: ["site", "patientId"] }, sk: { field: "sk", composite: [] } },
    byEmail: { index: "one", pk: { field: "gsi1pk", composite: ["email"], casing: "none" }, sk: { field: "gsi1sk", composite: [] } },
  },
}, config);

const visit = new Entity({
  model: { service: "Clinic", entity: "visit", version: "3" },
  attributes: {
    site: text,
    patientId: { ...text, field: "pid" },
    day: text,
    visitId: text,
    doctor: text,
    room: { type: "number", required: true, padding: { length: 4, char: "0" } },
    state: { type: ["Booked", "Done"], required: true },
    notes: { type: "list", items: { type: "string" } },
  },
  indexes: {
    record: { collection: "file", pk: { field: "pk", composite: ["site", "patientId"] }, sk: { field: "sk", composite: ["day", "visitId"] } },
    byDoctor: { index: "one", type: "clustered", collection: "rota", pk: { field: "gsi1pk", composite: ["doctor"] }, sk: { field: "gsi1sk", composite: ["room", "day"] } },
    booked: {
      index: "two", condition: (v) => v.state === "Booked",
      pk: { field: "gsi2pk", composite: ["site"], template: "BOOKED#${site}" }, sk: { field: "gsi2sk", composite: ["day", "state"], template: "${day}#${state}" },
    },
  },
}, config);

const constraint = new Entity({
  model: { service: "Clinic", entity: "constraint", version: "1" },
  attributes: { name: text, value: text, entity: text },
  indexes: { value: { pk: { field: "pk", composite: ["value"] }, sk: { field: "sk", composite: ["name", "entity"] } } },
}, config);

const clinic = new Service({ patient, visit, constraint }, config);

// register reports whether the patient's email was free.
const register = async (p) => !(await clinic.transaction.write((e) => [
  e.patient.create(p).commit(),
  e.constraint.create({ name: "email", value: p.email, entity: "patient" }).commit(),
]).go()).canceled;

exports.seed = async () => {
  await createTable("clinic", ["pk", "sk"], { one: ["gsi1pk", "gsi1sk"], two: ["gsi2pk", "gsi2sk"] });
  for (let i = 0; i < 4; i++) {
    const key = { site: "north", patientId: `p${i}` }; // in lower case already, so no key shows that it is folded
    const more = i % 2 ? { allergies: ["nuts"], address: { town: "Oslo", floors: [1, 2.5] } } : {};
    assert(await register({ ...key, email: `Pat${i}@Example.com`, ...more }));
    for (const j of [0, 1]) {
      await visit.create({ ...key, day: `2031-0${5 - j}-1${i}`, visitId: `V${j}${i}x`, doctor: i % 2 ? "Dr-Ek" : "Dr-Oz", room: 7 + 50 * i, state: j ? "Booked" : "Done", ...(j && { notes: ["n"] }) }).go();
    }
  }
};

exports.check = async () => {
  const key = { site: "South", patientId: "Go-1" };
  const { data: file } = await clinic.collections.file(key).go();
  const { createdAt, updatedAt, ...rest } = file.patient[0];
  assert.deepEqual(rest, { ...key, email: "Gus@Example.com", tier: 2, allergies: ["dust"] });
  assert(Math.abs(createdAt - Date.now()) < 36e5 && updatedAt >= createdAt);
  assert.deepEqual(file.visit, [{ ...key, day: "2031-01-02", visitId: "G1", doctor: "Dr-Ek", room: 9, state: "Booked" }]);
  assert.equal((await patient.query.byEmail({ email: "Gus@Example.com" }).go()).data[0].patientId, "Go-1");

  const ids = async (query) => (await query.go()).data.map((v) => v.visitId);
  assert.deepEqual(await ids(visit.query.byDoctor({ doctor: "Dr-Ek" })), ["V10x", "G1", "V11x", "V01x", "V13x", "V03x"]);
  assert.deepEqual(await ids(visit.query.booked({ site: "South" })), ["G1"]);
  assert.deepEqual(await ids(visit.query.booked({ site: "north" })), ["V11x", "V12x", "V13x"]);
  await visit.patch({ ...key, day: "2031-01-02", visitId: "G1" }).append({ notes: ["seen"] }).go();

  assert(!(await register({ site: "x", patientId: "a", email: "gus@example.com" })), "Go's patient holds the email");
  assert(!(await register({ site: "x", patientId: "b", email: "New0@Example.com" })), "Go's change holds the new email");
  assert(await register({ site: "x", patientId: "c", email: "Pat0@Example.com" }), "Go's change frees the old email");
};
