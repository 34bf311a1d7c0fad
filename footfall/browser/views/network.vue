<template>
  <svg class="web" viewBox="-270 -145 540 290" role="img" aria-label="Consumers, coloured by their latest choice">
    <path :d="links"></path>
    <circle v-if="chosen" class="ring" :cx="chosen[1]" :cy="chosen[2]" :r="radius + 5"></circle>
    <circle v-for="[customer, x, y, label, color] in people" :key="customer" :cx="x" :cy="y" :fill="color"
            :r="radius" @click="pick(customer)">
      <title>{{ label }}</title>
    </circle>
  </svg>
</template>
<script>
module.exports = {
  computed: {
    people() { return JSON.parse(this.consumers); },
    chosen() { return this.people.find(([customer]) => customer === this.selected); },
    radius() { return this.people.length > 60 ? 5.5 : 9; },
  },
};
</script>
