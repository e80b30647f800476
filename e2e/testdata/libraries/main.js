// Usage: node main.js seed|check. Each library seeds its own tables, and later checks what Go wrote.
const libraries = ["electrodb", "toolbox", "onetable", "dynamoose"];

(async () => {
  for (const name of libraries) {
    await require(`./${name}_app.js`)[process.argv[2]]();
    console.log(`${name}: ${process.argv[2]} ok`);
  }
})().catch((error) => {
  console.error(error);
  process.exit(1);
});
