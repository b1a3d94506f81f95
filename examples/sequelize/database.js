import { Sequelize } from "sequelize";

// Release 1 has the race, release 2 adds a column, and release 3 fixes the race.
export const release = Number(process.env.RELEASE ?? 1);
export const sequelize = new Sequelize(process.env.DATABASE_URL, { logging: false, dialectOptions: { query_timeout: 1000 } });
