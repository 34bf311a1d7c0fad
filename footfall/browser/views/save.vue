<template>
  <a hidden></a>
</template>
<script>
module.exports = {
  mounted() {
    const bytes = Uint8Array.from(atob(this.content), (letter) => letter.charCodeAt(0));
    const link = Object.assign(document.createElement("a"), { download: this.filename });
    link.href = URL.createObjectURL(new Blob([bytes]));
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    this.done();
  },
};
</script>
