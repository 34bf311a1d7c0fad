<template>
  <div class="plot" :style="{ height: height + 'px' }"></div>
</template>
<script>
module.exports = {
  watch: { figure() { this.draw(); } },
  mounted() { this.draw(); },
  beforeDestroy() { footfall.erase(this.$el); },
  methods: {
    async draw() {
      await footfall.plotly();
      if (this._isDestroyed) return;
      const chart = JSON.parse(this.figure);
      await footfall.draw(this.$el, chart, chart.config);
      this.$el.removeAllListeners("plotly_click");
      this.$el.on("plotly_click", ({ points }) => points[0].customdata && this.pick(points[0].customdata));
    },
  },
};
</script>
