<template>
  <iframe title="The saved report" sandbox="allow-scripts" :srcdoc="html + links"></iframe>
</template>
<script>
module.exports = {
  computed: {
    // In the frame, links have no folder to be relative to. Those to other reports are handed to the app.
    links() {
      const follow = (event) => {
        const target = event.target.closest("a")?.getAttribute("href");
        if (!target) return;
        event.preventDefault();
        if (target.startsWith("#")) document.querySelector(target).scrollIntoView();
        else parent.postMessage(decodeURIComponent(target), "*");
      };
      return `<script>addEventListener("click", ${follow})</` + "script>";
    },
  },
  mounted() { addEventListener("message", this.heard); },
  beforeDestroy() { removeEventListener("message", this.heard); },
  methods: {
    heard({ source, data }) { if (source === this.$el.contentWindow) this.link(String(data)); },
  },
};
</script>
