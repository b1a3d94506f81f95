// Compares JSON with the SDK's types, which Adyen generates from its API description.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
// A union has no fields of its own.
const unionMembers = { PaymentResponseAction: "CheckoutRedirectAction" };

// listShapeErrors returns each unknown field, missing required field, wrong type and unknown enum value. api is "checkout" or "notification".
export function listShapeErrors(api, type, value, path = type) {
  type = type.replace(" | null", "");
  type = unionMembers[type] ?? type;
  const expectType = (isMatch) => (isMatch ? [] : [`${path}: expected ${type}, got ${JSON.stringify(value)}`]);
  const elementType = type.match(/^Array<(.*)>$/)?.[1];
  if (elementType) return Array.isArray(value) ? value.flatMap((item) => listShapeErrors(api, elementType, item, `${path}[]`)) : expectType(false);
  // The notification types declare AdditionalData as a map of strings.
  if (type.startsWith("{") || type === "AdditionalData") return expectType(Object.values(value).every((item) => typeof item === "string"));
  if (type === "Date") return expectType(!isNaN(Date.parse(value)));
  if (["string", "number", "boolean"].includes(type)) return expectType(typeof value === type);

  const [className, enumName] = type.split(".");
  const file = `@adyen/api-library/lib/src/typings/${api}/${className[0].toLowerCase()}${className.slice(1)}`;
  const model = require(file)[className];
  if (enumName) return expectType(Object.values(model[enumName]).includes(value));
  const fieldTypes = Object.fromEntries(model.getAttributeTypeMap().map((field) => [field.baseName, field.type]));
  const requiredNames = [...readFileSync(require.resolve(`${file}.d.ts`), "utf8").matchAll(/^ {4}["'](\w+)["']:/gm)].map((match) => match[1]);
  return [
    ...requiredNames.filter((name) => !(name in value)).map((name) => `${path}.${name}: missing`),
    ...Object.entries(value).flatMap(([name, item]) =>
      fieldTypes[name] ? listShapeErrors(api, fieldTypes[name], item, `${path}.${name}`) : [`${path}.${name}: unknown`]),
  ];
}
