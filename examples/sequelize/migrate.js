import { DataTypes } from "sequelize";
import { release, sequelize } from "./database.js";

const schema = sequelize.getQueryInterface();
const migrations = [
  () => schema.createTable("payments", {
    id: { type: DataTypes.INTEGER, primaryKey: true, autoIncrement: true },
    key: DataTypes.TEXT,
    reference: DataTypes.TEXT,
    amount: DataTypes.INTEGER,
  }),
  () => schema.addColumn("payments", "channel", DataTypes.TEXT),
  () => schema.addIndex("payments", ["key"], { unique: true }),
];
for (const applyMigration of migrations.slice(0, release)) await applyMigration();
await sequelize.close();
