// What the TypeScript compiler says about a folder: its import edges, and the exports that other files use.
// Usage: node tsc_oracle.cjs TYPESCRIPT ROOT FOLDER. Offsets are in UTF-8 bytes.
const path = require("node:path");
const [library, root, folder] = process.argv.slice(2);
const ts = require(library);

const config = ts.findConfigFile(root, (file) => file.startsWith(root) && ts.sys.fileExists(file));
const given = config ? ts.parseJsonConfigFileContent(ts.readConfigFile(config, ts.sys.readFile).config, ts.sys, root) : {};
const options = {
  ...given.options,
  allowJs: true,
  resolveJsonModule: true,
  jsx: ts.JsxEmit.Preserve,
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  target: ts.ScriptTarget.Latest,
  types: [],
};
const names = ts.sys.readDirectory(path.join(root, folder), [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"]);
const program = ts.createProgram(names, options);
const checker = program.getTypeChecker();
const files = names.map((name) => program.getSourceFile(name));
const relative = (name) => path.relative(root, name);

function walk(node, visit) {
  visit(node);
  ts.forEachChild(node, (child) => walk(child, visit));
}

const edges = [];
const edge = (file, target) => target?.startsWith(root) && edges.push([relative(file.fileName), relative(target)]);
program.forEachResolvedModule((found, _name, _mode, from) => {
  const file = program.getSourceFileByPath(from);
  if (files.includes(file)) edge(file, found.resolvedModule?.resolvedFileName);
});
for (const file of files) {
  for (const each of file.referencedFiles) edge(file, ts.resolveTripleslashReference(each.fileName, file.fileName));
}

function declarations(symbol) {
  const found = [];
  for (const seen = new Set(); symbol && !seen.has(symbol); ) {
    seen.add(symbol);
    found.push(...(symbol.declarations ?? []));
    symbol = symbol.flags & ts.SymbolFlags.Alias ? checker.getImmediateAliasedSymbol(symbol) : undefined;
  }
  return found;
}

// A declaration is used if an identifier of its name, in the code of another file, leads to it.
const used = new Set();
for (const file of files) {
  walk(file, (node) => {
    if (!ts.isIdentifier(node)) return;
    const { parent } = node;
    if (!(ts.isImportOrExportSpecifier(parent) || ts.isBindingElement(parent) || parent.name === node || parent.right === node)) return;
    for (const each of declarations(checker.getSymbolAtLocation(node))) {
      if (each.getSourceFile() !== file && ts.getNameOfDeclaration(each)?.text === node.text) used.add(each);
    }
  });
}

function removable(node) {
  const { parent } = node;
  if (ts.isVariableDeclaration(node)) return parent.declarations?.length === 1 ? parent.parent : undefined;
  if (ts.isPropertyAccessExpression(node)) return ts.isExpressionStatement(parent.parent) ? parent.parent : undefined;
  return ts.isSourceFile(parent) || ts.isNamedExports(parent) || ts.isObjectLiteralExpression(parent) ? node : undefined;
}

const exported = [];
for (const file of files) {
  const module = file.symbol;
  if (!module) continue;
  const whole = checker.resolveExternalModuleSymbol(module);
  const symbols = [...checker.getExportsOfModule(module)];
  if (whole !== module) symbols.push(...checker.getPropertiesOfType(checker.getTypeOfSymbol(whole)));
  const bytes = (offset) => Buffer.byteLength(file.text.slice(0, offset));
  for (const [name, symbol] of new Map(symbols.map((each) => [each.name, each]))) {
    const own = (symbol.declarations ?? []).filter((each) => each.getSourceFile() === file);
    // Renaming what a file passes on would break that file's own import, which is an easier case.
    const passedOn = declarations(symbol).some((each) => each.getSourceFile() !== file);
    if (name === "default" || passedOn || !own.some((each) => used.has(each))) continue;
    const mentions = [];
    walk(file, (node) => ts.isIdentifier(node) && node.text === name && mentions.push(bytes(node.end)));
    const nodes = own.map(removable);
    const end = (node) => bytes(node.end + (file.text[node.end] === ","));
    const spans = nodes.every(Boolean) ? nodes.map((node) => [bytes(node.getStart()), end(node)]) : [];
    exported.push({ path: relative(file.fileName), name, mentions, spans });
  }
}
console.log(JSON.stringify({ files: names.map(relative), edges, names: exported }));
