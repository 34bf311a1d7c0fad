<template>
  <div class="footfall markup" v-html="html" @click="jump"></div>
</template>
<script>
module.exports = {
  watch: { html() { this.erase(); this.$nextTick(this.draw); } },
  mounted() { this.draw(); },
  beforeDestroy() { this.erase(); },
  methods: {
    async draw() {
      for (const place of (this.places = [...this.$el.querySelectorAll(".chart")])) {
        await footfall.plotly();
        if (place.isConnected) await footfall.draw(place, JSON.parse(place.nextElementSibling.textContent), this.config);
      }
    },
    erase() { this.places.forEach(footfall.erase); },
    jump(event) {
      if (!event.target.hash) return;
      event.preventDefault();
      this.$el.querySelector(event.target.hash).scrollIntoView({ behavior: "smooth" });
    },
  },
};
</script>
