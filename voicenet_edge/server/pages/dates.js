/** The server's dates are the site's own. They are handled as UTC, so no browser's zone moves them. */

const format = (date, parts) => new Date(date).toLocaleDateString("en-GB", { ...parts, timeZone: "UTC" });

export const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
export const shortDate = (date) => format(date, { weekday: "short", day: "numeric", month: "short" });
export const longDate = (date) => format(date, { weekday: "long", day: "numeric", month: "long", year: "numeric" });
export const daysAfter = (date, days) => new Date(Date.parse(date) + days * 86400e3).toISOString().slice(0, 10);
export const clockTime = (hour) => `${String(hour).padStart(2, "0")}:00`;
