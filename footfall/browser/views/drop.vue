<template>
  <label class="drop" :class="{ over }" @dragover.prevent="over = true" @dragleave="over = false"
         @drop.prevent="send($event.dataTransfer.files)">
    <input type="file" multiple :aria-label="label" @change="send($event.target.files); $event.target.value = ''">
    <v-icon small>mdi-upload</v-icon>
    <span>{{ status || label }}</span>
  </label>
</template>
<script>
const PIECE = 4e6;
module.exports = {
  data: () => ({ over: false, status: "" }),
  methods: {
    async send(list) {
      const files = [...list];
      this.over = false;
      try {
        for (const file of files) {
          // Of a file over the limit only the first piece goes, to be refused.
          for (let offset = 0; offset === 0 || (offset < file.size && file.size <= this.limit); offset += PIECE) {
            this.status = `Uploading ${file.name}: ${Math.round((100 * offset) / (file.size || 1))}%`;
            const bytes = await file.slice(offset, offset + PIECE).arrayBuffer();
            this.piece({ name: file.name, size: file.size, offset }, [bytes]);
          }
        }
        this.status = "";
        if (files.length) this.finish();
      } catch {
        this.status = "That cannot be read. Drop files, or a folder as a zip.";
      }
    },
  },
};
</script>
