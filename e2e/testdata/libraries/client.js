const { DynamoDBClient, CreateTableCommand } = require("@aws-sdk/client-dynamodb");
const { DynamoDBDocumentClient } = require("@aws-sdk/lib-dynamodb");

exports.settings = { endpoint: process.env.ENDPOINT, region: "us-east-1", credentials: { accessKeyId: "local", secretAccessKey: "local" } };
exports.client = new DynamoDBClient(exports.settings);
exports.documents = DynamoDBDocumentClient.from(new DynamoDBClient(exports.settings));

// createTable makes a table whose keys are all strings. Each index is a list of its key attributes.
exports.createTable = (TableName, key, indexes) => {
  const schema = (names) => names.map((AttributeName, i) => ({ AttributeName, KeyType: i ? "RANGE" : "HASH" }));
  return exports.client.send(new CreateTableCommand({
    TableName,
    BillingMode: "PAY_PER_REQUEST",
    KeySchema: schema(key),
    AttributeDefinitions: [...new Set([key, ...Object.values(indexes)].flat())].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
    GlobalSecondaryIndexes: Object.entries(indexes).map(([IndexName, names]) => ({ IndexName, KeySchema: schema(names), Projection: { ProjectionType: "ALL" } })),
  }));
};
