FROM node:22-alpine
WORKDIR /app
COPY package.json .
RUN npm install --ignore-scripts
COPY *.js ./
USER node
ENV HOST=0.0.0.0 PORT=8080
CMD ["node", "server.js"]
